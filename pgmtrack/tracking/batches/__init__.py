"""Many inputs at once: a command plans tasks, and `run_tasks` runs them on any executor."""
