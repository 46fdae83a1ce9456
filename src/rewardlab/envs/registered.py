"""Importing this registers the knapsack: `gymnasium.make("rewardlab.envs.registered:Knapsack-v0")`."""

import gymnasium

_ENTRY_POINT = "rewardlab.knapsack.to_gymnasium:KnapsackEnv"
gymnasium.register("Knapsack-v0", _ENTRY_POINT)
gymnasium.register("KnapsackSmall-v0", _ENTRY_POINT, kwargs={"instance": "small"})
