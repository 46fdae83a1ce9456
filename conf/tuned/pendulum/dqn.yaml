# @package _global_
steps: 100000
