"""When runs should stop: the goals, and what they hand each run."""
