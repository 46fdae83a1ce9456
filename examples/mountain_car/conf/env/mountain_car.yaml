# @package _global_
defaults:
  - gym
  - _self_

env:
  name: mountain_car
  id: MountainCar-v0
seeds: 5
steps: 100000
episodes: 16
