# @package _global_
agent:
  gae_lambda: 1 # with less, about one seed in thirty falls back late in the run
