"""Opening an event file of any format."""

from importlib import import_module
from pathlib import Path

from kinesight_drivers.event_suffixes import READERS
from kinesight_drivers.events.file import EventFile, Hints
from kinesight_drivers.recordings.names import numbered_segments


def open_event_file(path: Path, hints: Hints) -> EventFile:
    """Open by suffix. Only the libraries that this format needs are imported."""
    if path.is_dir():
        if not numbered_segments(path):
            raise ValueError("is a folder, and holds no segments of a recording")
        module, name = READERS[".mcap"]
    else:
        with path.open("rb") as file:
            is_empty = not file.read(1)
        if path.suffix.lower() not in READERS:
            raise ValueError(f"is not an event file: those end in {', '.join(READERS)}")
        if is_empty:
            raise ValueError("is empty")
        module, name = READERS[path.suffix.lower()]
    opened: EventFile = getattr(import_module(f"{__package__}.{module}"), name)(path, hints)
    return opened
