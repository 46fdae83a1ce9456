# Soft actor-critic. `--cfg job` shows every value.
defaults:
  - /schema/SAC@_here_
