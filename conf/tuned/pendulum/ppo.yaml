# @package _global_
steps: 200000
agent:
  epochs: 8
  lr: 0.007
  gamma: 0.97
  gae_lambda: 0.85
  entropy: 0.03
  max_grad_norm: 0.5
  action_levels: 7 # at this learning rate a Gaussian now and then collapses
