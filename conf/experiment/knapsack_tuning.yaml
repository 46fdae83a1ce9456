# @package _global_
# Tunes plain PPO on the study's knapsack.
defaults:
  - override /env: knapsack
  - override /agent: ppo
  - override /state_range: c
  - override /bonus: "0"

trials: 30
seeds: 3
steps: 60000

hydra:
  sweeper:
    params:
      agent.lr: tag(log,interval(1e-4,3e-2))
      agent.entropy: tag(log,interval(1e-3,0.3))
      agent.gae_lambda: interval(0.5,1)
      agent.epochs: 2,4,8
