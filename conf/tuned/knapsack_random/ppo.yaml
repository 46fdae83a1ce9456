# @package _global_
agent:
  batch_steps: 2000
  copies: 50
  minibatch: 500
