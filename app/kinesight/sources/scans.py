"""Point cloud files as a source: those that `kinesight train` takes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from kinesight.core.files import natural_order, readable_name
from kinesight.core.packet import Packet
from kinesight.core.traits import Trait
from kinesight.settings import Settings
from kinesight.sources.footage import FileSequence
from kinesight.sparse.training.cloud_files import (
    CLOUD_SUFFIXES,
    is_cloud,
    read_scan,
    sequence_extrinsics,
)
from kinesight.sparse.training.splits import files_under

DEFAULT_RATE_HZ = 10
PLAN_PX = 640
"""The side of the view from above, which stands in for a picture."""


class ScanSource(FileSequence):
    """The scans of one folder, which are one sequence."""

    traits = Trait.FILE | Trait.DEPTH | Trait.MOTION | Trait.UNTIMED

    def __init__(self, paths: Sequence[Path], settings: Settings) -> None:
        super().__init__(paths, settings.fps or DEFAULT_RATE_HZ)
        self._extrinsics = {}
        if not settings.extrinsics:
            # A line of poses.txt belongs to a file by its place among all those of its folder.
            beside = {path for path in paths[0].parent.iterdir() if _is_scan(path)}
            sequence = sorted(beside.union(paths), key=natural_order)
            self._extrinsics = dict(zip(sequence, sequence_extrinsics(sequence), strict=True))

    def _read(self, path: Path, index: int, t_us: int) -> Packet:
        scan = read_scan(path, self._extrinsics.get(path))
        return Packet(readable_name(path), index, t_us, PLAN_PX, PLAN_PX, cloud=scan)


def scans_in(path: Path) -> list[Path]:
    """The point clouds that a name stands for: itself, or those at any depth in a folder."""
    found = files_under(path, CLOUD_SUFFIXES) if path.is_dir() else [path]
    return [each for each in found if each.exists() and _is_scan(each)]


def scan_sources(paths: Sequence[Path], settings: Settings) -> Iterator[ScanSource]:
    for _, sequence in groupby(paths, lambda path: path.parent):
        yield ScanSource(list(sequence), settings)


def _is_scan(path: Path) -> bool:
    """Events cannot be segmented, so a `.bin` file is a scan even with no labels beside it."""
    suffix = path.suffix.lower()
    return path.name[0] != "." and suffix in CLOUD_SUFFIXES and (suffix == ".bin" or is_cloud(path))
