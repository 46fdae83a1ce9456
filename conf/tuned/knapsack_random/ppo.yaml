# @package _global_
agent:
  batch_steps: 2000
  copies: 50
  minibatch: 500
  stack: 1 # the networks already run on many items at once, so seeds are better spread over cores
