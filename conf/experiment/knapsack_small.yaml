# @package _global_
# The knapsack study's five-item instance, with and without its bonus, 30 iterations.
defaults:
  - override /env: knapsack_small
  - override /agent: ppo_2020
  - override /state_range: a

seeds: 3
steps: 120000

hydra:
  sweeper:
    params:
      bonus: "'0',small"
