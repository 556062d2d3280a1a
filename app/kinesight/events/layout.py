"""The drivers' event layout, as the package exports it on first use."""

from kinesight_drivers.events.layout import EVENT_DTYPE, make_events

__all__ = ["EVENT_DTYPE", "make_events"]
