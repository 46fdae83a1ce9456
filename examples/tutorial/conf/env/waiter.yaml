# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: q_learning

env:
  name: waiter
  id: waiter:Waiter
  episode_steps: 100
steps: 150000
