"""What a file holds, where its suffix does not tell.

A file that cannot be read counts as usable, so that whoever opens it reports why.
"""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from kinesight_drivers.event_suffixes import READERS
from kinesight_drivers.recordings import topics

OPENING_BYTES = 64

_ROS2_MCAP = rb"\x89MCAP0\r\n\x01.{8}\x04\0\0\0ros2"
_SIGNATURES = {
    rb"#!AER-DAT2\.": READERS[".aedat"],
    rb"#!AER-DAT3\.1": ("aedat3", "Aedat3File"),
    rb"#!AER-DAT4\.": READERS[".aedat4"],
    rb"#ROSBAG V2": READERS[".bag"],
    _ROS2_MCAP: READERS[".db3"],
    rb"\x89HDF\r\n\x1a\n": READERS[".h5"],
    rb"\x93NUMPY": READERS[".npy"],
}
_ZIP_ERRORS = (OSError, ValueError, zipfile.BadZipFile, NotImplementedError)
_UNPACK = "archive: unpack it first"
_CONVERT = "which cannot be read: save its events as .npy, .h5 or .csv"
_OTHER_KINDS = {
    rb"#!AER-DAT1": f"an AEDAT 1.0 file, {_CONVERT}",
    rb"#!AER-DAT3": f"an AEDAT 3.0 file, {_CONVERT}",
    rb"#ROS(BAG|RECORD) V1": "a ROS bag of version 1, which `rosbag fix` brings up to date",
    rb"Event Stream": f"an Event Stream (.es) file, {_CONVERT}",
    rb"MATLAB \d": f"a MATLAB file, {_CONVERT}",
    rb"PAR1": f"a Parquet file, {_CONVERT}",
    rb"\x80[\x02-\x05][\x95c}\]]": f"a Python pickle, {_CONVERT}",
    rb"PK\x03\x04.{26}(\[Content_Types|mimetype|xl/|docProps)": "a spreadsheet: save it as CSV",
    rb"PK\x03\x04(?!.{26}[^/]*\.npy)": f"a ZIP {_UNPACK}",
    rb"\x1f\x8b\x08": f"a gzip {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard {_UNPACK}",
    rb"BZh\d": f"a bzip2 {_UNPACK}",
    rb"\xfd7zXZ": f"an xz {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7-Zip {_UNPACK}",
    rb"Rar!": f"a RAR {_UNPACK}",
    rb"version https://git-lfs": "a Git LFS pointer: `git lfs pull` fetches the real file",
    rb"(?i:\s*<(!doctype )?html)": "a web page: its download has probably failed",
    rb".{4}ftyp|\x1aE\xdf\xa3|RIFF.{4}AVI": "a video: `run --simulate-events` makes events of it",
    rb"\x89PNG|\xff\xd8\xff": "a picture, not an event file",
}


def true_reader(opening: bytes) -> tuple[str, str] | None:
    """The reader for a file that opens with a format's signature, whatever its suffix."""
    return next((each for key, each in _SIGNATURES.items() if re.match(key, opening, re.S)), None)


def other_kind(opening: bytes) -> str | None:
    """What a file is that no reader takes, and what to do about it."""
    return next((each for key, each in _OTHER_KINDS.items() if re.match(key, opening, re.S)), None)


def is_ros2_folder(path: Path) -> bool:
    with suppress(OSError), (path / "metadata.yaml").open("rb") as file:
        return b"rosbag2_bagfile_information" in file.read(4096)
    return False


def is_recording(path: Path) -> bool:
    """Whether an `.mcap` file or a folder is one of ours, rather than a ROS 2 bag."""
    if path.is_dir():
        return not is_ros2_folder(path)
    if path.suffix.lower() != ".mcap":
        return False
    with suppress(OSError), path.open("rb") as file:
        return not re.match(_ROS2_MCAP, file.read(OPENING_BYTES), re.S)
    return True


def is_event_archive(path: Path) -> bool:
    """Whether it is an `.npz` file of events, rather than a clip, a depth frame or other arrays."""
    names = _array_names(path)
    if not names or {"kinesight_clip", "disp_src"} & set(names):
        return False
    from kinesight_drivers.events.columns import layout_by_names

    with suppress(ValueError):
        is_named = names == ["arr_0"] or any("event" in name.lower() for name in names)
        return is_named or bool(layout_by_names(names))
    return True


def holds_events(path: Path) -> bool:
    """False for a recording with no events, and for an `.npz` file of other arrays."""
    if path.suffix.lower() == ".npz":
        return is_event_archive(path) or not _array_names(path)
    return not is_recording(path) or _recording_holds(path, topics.EVENTS)


def holds_frames(path: Path) -> bool:
    """False for a recording with no frames, and for a ROS 2 bag."""
    if is_recording(path):
        return _recording_holds(path, *topics.FRAMES)
    return not (path.is_dir() or path.suffix.lower() == ".mcap")


def holds_only_events(path: Path) -> bool:
    """Whether it is an event file, or a recording with events and no frames."""
    if path.is_dir() or path.suffix.lower() == ".mcap":
        return holds_events(path) and not holds_frames(path)
    return path.suffix.lower() in READERS


def _recording_holds(path: Path, *wanted: str) -> bool:
    from kinesight_drivers.recordings.series import RecordingSeries

    with suppress(OSError, ValueError):
        return RecordingSeries(path).holds(*wanted)
    return True


def _array_names(path: Path) -> list[str]:
    if path.suffix.lower() != ".npz":
        return []
    with suppress(*_ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]
    return []
