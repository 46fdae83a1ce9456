# Uniform random actions: the floor to compare with.
_target_: rewardlab.RandomSearch
name: random
