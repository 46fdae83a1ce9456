# Double DQN with n-step returns. `--cfg job` shows every value.
defaults:
  - /schema/DQN@_here_
