# @package _global_
steps: 200000
agent:
  copies: 10 # an iteration is ten whole episodes; with more, most iterations would see no swing-up
  minibatch: 250
  gae_lambda: 0.95
