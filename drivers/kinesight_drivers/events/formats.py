"""Opening an event file of any format."""

from importlib import import_module
from pathlib import Path

from kinesight_drivers.event_suffixes import READERS
from kinesight_drivers.events.contents import OPENING_BYTES, is_ros2_folder, other_kind, true_reader
from kinesight_drivers.events.file import EventFile, Hints
from kinesight_drivers.recordings.names import numbered_segments


def open_event_file(path: Path, hints: Hints) -> EventFile:
    """Open by the first bytes, or else by suffix. Only this format's libraries are imported."""
    if path.is_dir():
        if not (is_ros2_folder(path) or numbered_segments(path)):
            raise ValueError("is a folder, but neither a recording's segments nor a ROS 2 bag")
        return _open(READERS[".db3" if is_ros2_folder(path) else ".mcap"], path, hints)
    with path.open("rb") as file:
        opening = file.read(OPENING_BYTES)
    if reader := true_reader(opening):
        return _open(reader, path, hints)
    try:
        if path.suffix.lower() not in READERS:
            raise ValueError(f"is not an event file: those end in {', '.join(READERS)}")
        if not opening:
            raise ValueError("is empty")
        return _open(READERS[path.suffix.lower()], path, hints)
    except ValueError:
        if kind := other_kind(opening):
            raise ValueError(f"is {kind}") from None
        raise


def _open(reader: tuple[str, str], path: Path, hints: Hints) -> EventFile:
    module, name = reader
    opened: EventFile = getattr(import_module(f"{__package__}.{module}"), name)(path, hints)
    if hints.stream is not None and not opened.streams:
        raise ValueError("has no streams to choose from: leave out --event-stream")
    return opened
