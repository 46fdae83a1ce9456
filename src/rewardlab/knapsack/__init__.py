"""The knapsack: one environment, which the rest reaches only through `Env`, `Problem` and `View`."""
