"""Which class reads which file."""

from importlib import import_module
from pathlib import Path

from kinesight_drivers.events.file import EventFile, Hints

_READERS = {
    ".raw": ("raw", "RawFile"),
    ".dat": ("dat", "DatFile"),
    ".aedat4": ("aedat4", "Aedat4File"),
    ".h5": ("hdf5", "Hdf5File"),
    ".hdf5": ("hdf5", "Hdf5File"),
    ".npy": ("npy", "NpyFile"),
    ".bin": ("nmnist", "BinFile"),
    ".csv": ("text", "TextFile"),
    ".tsv": ("text", "TextFile"),
    ".txt": ("text", "TextFile"),
}
EVENT_SUFFIXES = frozenset(_READERS)


def open_event_file(path: Path, hints: Hints) -> EventFile:
    """Open by suffix. Only the libraries that this format needs are imported."""
    with path.open("rb") as file:
        is_empty = not file.read(1)
    if path.suffix.lower() not in _READERS:
        raise ValueError(f"is not an event file: those end in {', '.join(_READERS)}")
    if is_empty:
        raise ValueError("is empty")
    module, name = _READERS[path.suffix.lower()]
    opened: EventFile = getattr(import_module(f"{__package__}.{module}"), name)(path, hints)
    return opened
