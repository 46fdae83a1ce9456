# @package _global_
env:
  _target_: hill_car.HillCar
seeds: 6
steps: 300000
episodes: 20
