# @package _global_
# A new 0-1 instance each episode; env.size is the number of items.
defaults:
  - /schema/RandomKnapsack@env
  - _self_
  - optional /tuned/knapsack_random@_global_: ${agent}
  - override /agent: ppo
