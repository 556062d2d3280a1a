"""A video's frames as a sequence to sample."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinesight.clips.clip import VideoClip
from kinesight.clips.sequence import ClipSource, Indices
from kinesight.core.files import readable_name
from kinesight_drivers.frames.frame import MAX_SIDE_PX, Frame, resize, turned
from kinesight_drivers.frames.seek import SeekableVideo

if TYPE_CHECKING:
    from kinesight_drivers.recordings.frames import SeekableRecording


class VideoFrames(ClipSource[VideoClip]):
    """The frames of a video or a recording, upright and in RGB. Only those needed are decoded.

    `size` stretches them to a width and height. One number scales the shorter side to it instead,
    in the proportions that a player would show. Before that, `rotation` turns a video clockwise by
    so many degrees. A recording already holds turned frames.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        size: int | tuple[int, int] | None = None,
        rotation: int = 0,
        threads: int | None = None,
    ) -> None:
        if rotation not in (0, 90, 180, 270):
            raise ValueError(f"rotation must be 0, 90, 180 or 270 degrees, not {rotation}")
        self.name = readable_name(Path(path))
        self._sides = [] if size is None else _checked_sides(size)
        self._video = _open(Path(path), threads)
        self._rotation = rotation if isinstance(self._video, SeekableVideo) else 0

    def __len__(self) -> int:
        return len(self._video)

    def _take(self, indices: Indices) -> VideoClip:
        (clip,) = self._take_each([indices])
        return clip

    def _take_each(self, picks: Sequence[Indices]) -> Iterator[VideoClip]:
        """One pass over the file serves them all. A clip is held only until it is full."""
        places: dict[int, list[tuple[int, int]]] = {}
        for number, indices in enumerate(picks):
            for slot, index in enumerate(indices.tolist()):
                places.setdefault(index, []).append((number, slot))
        clips: dict[int, VideoClip] = {}
        filled: Counter[int] = Counter()
        delivered, size = 0, None
        with closing(self._video.frames(places)) as frames:
            for index, t_us, stored in frames:
                frame = turned(stored, self._rotation)
                size = size or self._size_for(frame)
                pixels = resize(frame.rgb, *size)
                for number, slot in places[index]:
                    if number not in clips:
                        held = sum(map(len, clips.values())) + len(picks[number])
                        self._check_size(held * pixels.nbytes)
                        clips[number] = self._empty_clip(picks[number], *size)
                    clips[number].frames[slot], clips[number].t_us[slot] = pixels, t_us
                    filled[number] += 1
                while delivered in clips and filled[delivered] == len(picks[delivered]):
                    yield clips.pop(delivered)
                    delivered += 1

    def _size_for(self, frame: Frame) -> tuple[int, int]:
        if len(self._sides) == 2:
            return self._sides[0], self._sides[1]
        if not self._sides:
            return frame.width, frame.height
        shown_width = frame.width * frame.pixel_aspect
        scale = self._sides[0] / min(shown_width, frame.height)
        return round(shown_width * scale), round(frame.height * scale)

    def _empty_clip(self, indices: Indices, width: int, height: int) -> VideoClip:
        return VideoClip(
            source=self.name,
            width=width,
            height=height,
            indices=indices,
            t_us=np.empty_like(indices),
            frames=np.empty((len(indices), height, width, 3), np.uint8),
        )


def _checked_sides(size: int | tuple[int, int]) -> list[int]:
    sides = np.ravel(size)
    is_whole = sides.dtype.kind in "iu" and len(sides) in (1, 2)
    if not (is_whole and 1 <= sides.min() <= sides.max() <= MAX_SIDE_PX):
        raise ValueError(f"size must be 1 to {MAX_SIDE_PX} whole px a side, not {size}")
    return [int(side) for side in sides]


def _open(path: Path, threads: int | None) -> "SeekableVideo | SeekableRecording":
    if path.suffix.lower() == ".mcap" or path.is_dir():
        from kinesight_drivers.recordings.frames import SeekableRecording

        return SeekableRecording(path)
    return SeekableVideo(path, threads)
