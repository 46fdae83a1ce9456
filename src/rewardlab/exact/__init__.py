"""Exact answers: the knapsack optimum and the optimal policy of a finite environment."""
