"""What agents with networks share. The first axis of everything is the seed."""
