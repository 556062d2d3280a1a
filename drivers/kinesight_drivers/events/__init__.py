"""Event cameras and the files that they record."""

from kinesight_drivers.events.layout import (
    EVENT_DTYPE,
    TRIGGER_DTYPE,
    Events,
    as_events,
    join,
    make_events,
)
from kinesight_drivers.events.raw_decoder import RawDecoder

__all__ = [
    "EVENT_DTYPE",
    "TRIGGER_DTYPE",
    "Events",
    "RawDecoder",
    "as_events",
    "join",
    "make_events",
]
