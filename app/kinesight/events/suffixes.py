"""The suffixes of event files; importing them loads no decoder."""

from kinesight_drivers.event_suffixes import EVENT_SUFFIXES

__all__ = ["EVENT_SUFFIXES"]
