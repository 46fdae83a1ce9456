"""Running seeds, evaluating them, and keeping the results on disk."""
