"""What a file holds, where its suffix does not tell. A file that cannot be read counts as usable,
so that whoever opens it reports why."""

from contextlib import suppress
from pathlib import Path


def holds_events(path: Path) -> bool:
    """False for a recording with no events."""
    return _holds(path, "events")


def holds_frames(path: Path) -> bool:
    """False for a recording with no frames."""
    return _holds(path, "frames")


def _holds(path: Path, what: str) -> bool:
    with suppress(OSError, ValueError):
        if path.is_dir() or path.suffix.lower() == ".mcap":
            from kinesight_drivers.recordings import topics
            from kinesight_drivers.recordings.series import RecordingSeries

            return RecordingSeries(path).holds(topics.EVENTS if what == "events" else topics.CAMERA)
    return True
