"""What a folder holds, and the jobs that it is about."""
