# The best settings that the Pendulum study's search published.
defaults:
  - q_learning
  - _self_

name: q_published
split_num: 10
alpha: 0.4762
gamma: 0.8901
