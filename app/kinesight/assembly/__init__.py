"""From settings to parts. This is the only package that knows them all."""
