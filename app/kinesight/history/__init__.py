"""What happened and when, kept in SQLite. `History` reads it."""

from kinesight.history.reader import Event, History, Totals

__all__ = ["Event", "History", "Totals"]
