# @package _global_
# The study's six items, or your own through env.file or env.items.
defaults:
  - /schema/Knapsack@env
  - _self_
  - optional /tuned/knapsack@_global_: ${agent}
  - override /agent: ppo_explore

env_axes:
  state_range: a,b,c
  bonus: 0,1,2,3
