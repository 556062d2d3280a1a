"""The output that keeps what happened: the history, and a clip of each event."""
