"""Statistics, tables, plots and the HTML report, all derived from the records on disk."""
