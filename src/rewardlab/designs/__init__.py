"""What a design changes, and the score that it may not change."""
