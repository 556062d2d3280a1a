"""Runs sources, stages and outputs, and knows none of them by name."""
