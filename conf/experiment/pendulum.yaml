# @package _global_
# The Pendulum study's default settings against its published best, at both of its values of ε.
defaults:
  - override /env: pendulum

seeds: 3
steps: 1000000
env:
  version: v0

hydra:
  sweeper:
    params:
      agent: q_learning,q_published
      agent.epsilon: 0.1,0.001
