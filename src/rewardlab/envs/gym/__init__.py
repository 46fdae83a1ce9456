"""The adapter through which any Gymnasium environment enters."""
