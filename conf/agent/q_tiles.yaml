# The same update on tile coding.
defaults:
  - q_learning
  - _self_

name: q_tiles
tilings: 8
split_num: 8
alpha: 0.5
alpha_end: 0.01
epsilon: 0.1
epsilon_end: 0
gamma: 0.98
initial: 0
