# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: q_learning

env:
  name: hungry_thirsty
  id: hungry_thirsty:HungryThirsty
  episode_steps: 200
  kwargs: {size: 4, layout: hard}
agent: # the study's Q-learning
  {alpha: 0.05, alpha_end: null, epsilon: 0.15, epsilon_end: null, initial: 0}
steps: 400000
