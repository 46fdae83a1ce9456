"""Grids and searches, and their Optuna studies."""
