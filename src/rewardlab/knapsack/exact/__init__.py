"""The optimum, the heuristics, and what a perfect learner would do."""
