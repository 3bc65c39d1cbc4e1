"""Steps and leaks in one metric, found by the order of time."""
