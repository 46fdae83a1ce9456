# @package _global_
agent:
  normalising_share: 0 # the observations are of a good size as they are
