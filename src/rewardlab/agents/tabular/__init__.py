"""Q-learning on a grid or on tile coding."""
