"""How the segments in a folder are named."""

import re
from pathlib import Path

SEGMENT_NAME = re.compile(r"kinesight-(\d{6,})-\d{8}T\d{6}Z\.mcap")


def numbered_segments(folder: Path) -> list[tuple[int, Path]]:
    """The segments in a folder, in the order of their numbers, since a Pi's clock may jump."""
    matches = filter(None, (SEGMENT_NAME.fullmatch(path.name) for path in folder.iterdir()))
    return sorted((int(match[1]), folder / match[0]) for match in matches)


def is_segment_folder(path: Path) -> bool:
    """Whether a folder holds segments, and no subfolder that could hold something else."""
    return (
        path.is_dir()
        and bool(numbered_segments(path))
        and not any(each.is_dir() and each.name[0] != "." for each in path.iterdir())
    )
