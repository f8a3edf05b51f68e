"""Applies the first fix of stalled jobs, and measures what they gain."""
