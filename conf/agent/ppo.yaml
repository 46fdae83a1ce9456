# Small, tuned PPO. `--cfg job` shows every value; tuned/ holds what differs by environment.
defaults:
  - /schema/PPO@_here_
