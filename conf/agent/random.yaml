# Uniform random actions: the floor to compare with.
_target_: rewardlab.agents.random_search.RandomSearch
name: random
