# The Pendulum study's tabular Q-learning, with its default settings.
defaults:
  - /schema/QLearning@_here_
