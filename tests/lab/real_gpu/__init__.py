"""Real training on a real GPU, recorded with the truth of its own clocks."""
