# @package _global_
# The knapsack study's second table: every item changes at once, 100 iterations.
defaults:
  - override /env: knapsack
  - override /agent: ppo_2020

seeds: 3
steps: 400000
env:
  action_mode: all

hydra:
  sweeper:
    params:
      state_range: a,b,c
      bonus: "'0','1','2','3'"
