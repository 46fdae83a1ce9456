# @package _global_
# The Pendulum study's search, with several seeds a trial and a warm-up shorter than a trial.
defaults:
  - override /env: pendulum
  - override /agent: q_learning

trials: 100
seeds: 5
steps: 100000
episodes: 50
env:
  version: v0

hydra:
  sweeper:
    params:
      agent.epsilon: "0.001"
      agent.split_num: int(interval(10,20))
      agent.alpha: interval(0,1)
      agent.gamma: interval(0,1)
