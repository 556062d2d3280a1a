"""The runner, its packets and its sources."""
