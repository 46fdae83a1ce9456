"""The pictures. Only this folder imports Matplotlib."""
