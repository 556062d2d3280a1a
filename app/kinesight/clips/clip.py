"""The three kinds of clip, and the `.npz` file that holds one."""

import dataclasses
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kinesight.core.files import atomic_path

VERSION = 1
_VERSION_KEY = "kinesight_clip"


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """What a sampler picked. Each field is one array of the file."""

    kind: ClassVar[str]

    source: str
    width: int
    height: int
    """The size that the pixels, events or keypoints refer to."""
    indices: NDArray[np.int64]
    """`[n]`: the number of each frame or window in the source."""
    t_us: NDArray[np.int64]
    """`[n]`: the time of each frame, or the start of each window, from the source's start."""

    def __len__(self) -> int:
        return len(self.indices)

    def __post_init__(self) -> None:
        self._expect("indices", (np.size(self.indices),))
        self._expect("t_us", (len(self),))

    def _expect(self, name: str, shape: tuple[int, ...]) -> None:
        if (found := np.shape(getattr(self, name))) != shape:
            raise ValueError(f"{name} has the shape {list(found)}, not {list(shape)}")


@dataclass(frozen=True, kw_only=True, eq=False)
class VideoClip(Clip):
    kind = "video"

    frames: NDArray[np.uint8]
    """`[n, height, width, 3]`, RGB."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._expect("frames", (len(self), self.height, self.width, 3))


@dataclass(frozen=True, kw_only=True, eq=False)
class PoseClip(Clip):
    kind = "poses"

    person_id: int
    keypoints: NDArray[np.float32]
    """`[n, 17, 3]`: x, y and score, in source pixels and COCO order."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._expect("keypoints", (len(self), 17, 3))


@dataclass(frozen=True, kw_only=True, eq=False)
class EventClip(Clip):
    kind = "events"

    window_us: int
    events: NDArray[np.void]
    """The windows joined into one short recording: the `k`-th starts at `k * window_us`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not {"x", "y", "p", "t"} <= set(self.events.dtype.names or ()):
            raise ValueError("events needs the fields x, y, p and t")

    @property
    def duration_us(self) -> int:
        return len(self) * self.window_us

    def windows(self) -> list[NDArray[np.void]]:
        """The events of each window, as views."""
        ends = np.searchsorted(self.events["t"], np.arange(1, len(self)) * self.window_us)
        return np.split(self.events, ends)


_KINDS: dict[str, type[VideoClip | PoseClip | EventClip]] = {
    kind.kind: kind for kind in (VideoClip, PoseClip, EventClip)
}


def write_clip(path: str | os.PathLike[str], clip: Clip) -> None:
    """Store a clip as plain arrays. The file appears whole or not at all."""
    arrays: dict[str, Any] = {_VERSION_KEY: VERSION, "kind": clip.kind, **vars(clip)}
    with atomic_path(Path(path)) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_clip(path: str | os.PathLike[str]) -> VideoClip | PoseClip | EventClip:
    """Load what `write_clip` or `kinesight clips` stored."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if _VERSION_KEY not in arrays:
                raise ValueError("not a clip: `kinesight clips` makes those")
            if (version := int(arrays[_VERSION_KEY])) > VERSION:
                raise ValueError(
                    f"a clip of format {version}, and this release reads up to {VERSION}: "
                    "upgrade Kinesight"
                )
            kind = _KINDS[str(arrays["kind"])]
            values = {field.name: arrays[field.name] for field in dataclasses.fields(kind)}
        fields: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in values.items()}
        return kind(**fields)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: not a whole clip ({error})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
