"""Finite environments as tables, and what a perfect learner does in them."""
