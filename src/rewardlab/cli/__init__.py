"""The command line: the entry point, the sweeper plugin and the tasks."""
