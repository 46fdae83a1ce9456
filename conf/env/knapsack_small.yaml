# @package _global_
# The study's five items.
defaults:
  - /schema/Knapsack@env
  - _self_
  - optional /tuned/knapsack_small@_global_: ${agent}
  - override /agent: ppo_explore

env:
  name: knapsack_small
  instance: small

env_axes:
  state_range: a,b,c
  bonus: 0,small
