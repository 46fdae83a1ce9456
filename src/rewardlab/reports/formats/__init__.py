"""Tables for the console, Markdown, LaTeX and HTML."""
