"""Each suite has `run(timer)`, which yields its tables."""
