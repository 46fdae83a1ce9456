# @package _global_
# The knapsack study's first table: one item changes a step, 50 iterations.
defaults:
  - override /env: knapsack
  - override /agent: ppo_2020

seeds: 3
steps: 200000
env:
  action_mode: single

hydra:
  sweeper:
    params:
      state_range: a,b,c
      bonus: "'0','1','2'"
