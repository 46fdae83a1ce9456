# @package _global_
# The design that changes nothing.
