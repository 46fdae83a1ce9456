"""From unmodified Python code to a table, by trying every action and every draw in every state."""
