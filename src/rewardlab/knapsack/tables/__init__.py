"""What reports say of a knapsack."""
