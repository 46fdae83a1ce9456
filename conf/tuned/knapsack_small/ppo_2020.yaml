# @package _global_
agent:
  copies: 400 # an iteration is 400 whole episodes, as in the study
