"""The free space that a live run leaves to the system."""

import errno
import math
import shutil
import time
from pathlib import Path

_USUAL_BYTES = 10**9
_USUAL_SHARE = 0.05
_INTERVAL_S = 0.2


class Reserve:
    """Of the disk that holds `path`, or will. By default 1 GB, or 5% of a disk under 20 GB."""

    def __init__(self, path: Path, reserve_gb: float | None) -> None:
        self._path = path.absolute()
        self._wanted_bytes = None if reserve_gb is None else reserve_gb * 1e9
        self._measured_at_s = -math.inf
        self._problem: str | None = None

    def check(self) -> None:
        """Raise OSError while only the reserve is left. It is cheap enough for every frame."""
        if time.monotonic() - self._measured_at_s >= _INTERVAL_S:
            self._problem, self._measured_at_s = self._measure(), time.monotonic()
        if self._problem:
            raise OSError(errno.ENOSPC, self._problem)

    def _measure(self) -> str | None:
        place = next(each for each in (self._path, *self._path.parents) if each.exists())
        if not (place.is_dir() or place.is_file()):  # A pipe takes no space.
            return None
        disk, wanted = shutil.disk_usage(place), self._wanted_bytes
        if wanted is None:
            wanted = min(_USUAL_BYTES, _USUAL_SHARE * disk.total)
        if disk.free >= wanted:
            return None
        return (
            f"the disk has under {wanted / 1e9:.2g} GB free, which is left to the system; "
            "delete files, or see reserve_gb and out_max_gb"
        )
