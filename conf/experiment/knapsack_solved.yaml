# @package _global_
# The optimum with no hint, at the study's step budgets.
defaults:
  - override /env: knapsack
  - override /agent: ppo_explore
  - override /bonus: "0"

env:
  reward: improvement

hydra:
  sweeper:
    params:
      env.action_mode: single,all
      state_range: a,b,c
