"""The user's own instances."""
