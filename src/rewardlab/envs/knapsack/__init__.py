"""The knapsack environments and their instances."""
