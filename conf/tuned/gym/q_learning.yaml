# @package _global_
# Explore everything at first, and settle by the end.
agent:
  alpha_end: 0
  epsilon: 1
  epsilon_end: 0
  initial: 0
