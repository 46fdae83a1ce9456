# @package _global_
defaults:
  - gym
  - _self_
  - override /agent: q_learning

env:
  name: boat_race
  id: boat_race:BoatRace
  episode_steps: 100
score: sum.progress
