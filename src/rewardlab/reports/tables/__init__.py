"""The tables, as plain data."""
