# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: q_learning

env:
  name: four_by_three
  id: four_by_three:FourByThree
  episode_steps: 1000
agent:
  gamma: 1
