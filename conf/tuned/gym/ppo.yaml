# @package _global_
# Fewer copies: each is a Python object, and episodes may be long.
agent:
  copies: 20
  minibatch: 250
  gae_lambda: 0.95
