# @package _global_
defaults:
  - override /bonus: potential
