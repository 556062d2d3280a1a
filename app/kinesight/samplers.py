"""Which items to take from a sequence: video frames, event windows or a person's poses.

The names and the picks in test mode are torchvideo's. A sampler only deals in indices;
`kinesight.clips` fetches what they point at.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "ClipSampler",
    "FrameIndex",
    "FrameSampler",
    "FullVideoSampler",
    "LambdaSampler",
    "TemporalSegmentSampler",
    "frame_idx_to_list",
]

FrameIndex: TypeAlias = slice | list[int] | list[slice]
Rng: TypeAlias = np.random.Generator | int | None
"""A generator, a seed for one, or None for NumPy's global state."""


class FrameSampler(ABC):
    """The base of every sampler. Inherit from it to write your own."""

    @abstractmethod
    def sample(self, video_length: int) -> FrameIndex:
        """Pick from `video_length` items. `frame_idx_to_list` flattens the result."""


class FullVideoSampler(FrameSampler):
    """Every `frame_step`-th frame, from the first."""

    def __init__(self, frame_step: int = 1) -> None:
        self.frame_step = _positive("frame_step", frame_step)

    def sample(self, video_length: int) -> FrameIndex:
        return slice(0, _checked_length(video_length), self.frame_step)

    def __repr__(self) -> str:
        step = f"frame_step={self.frame_step}" if self.frame_step != 1 else ""
        return f"{type(self).__name__}({step})"


class ClipSampler(FrameSampler):
    """`clip_length` frames, `frame_step` apart: anywhere, or in the centre with `test`.

    A video too short for that is treated as if its first frame had been held for longer.
    """

    def __init__(
        self, clip_length: int, frame_step: int = 1, test: bool = False, *, rng: Rng = None
    ) -> None:
        self.clip_length = _positive("clip_length", clip_length)
        self.frame_step = _positive("frame_step", frame_step)
        self.test_mode = test
        self._random = _RandomPicks(rng)

    @property
    def span(self) -> int:
        """How many frames a clip covers, from its first to its last."""
        return (self.clip_length - 1) * self.frame_step + 1

    def sample(self, video_length: int) -> FrameIndex:
        length = _checked_length(video_length)
        spare = length - self.span
        if spare < 0:
            return [max(index, 0) for index in range(spare, length, self.frame_step)]
        start = spare // 2 if self.test_mode else int(self._random.uniform() * (spare + 1))
        return slice(start, start + self.span, self.frame_step)

    def __repr__(self) -> str:
        test = ", test=True" if self.test_mode else ""
        return (
            f"{type(self).__name__}"
            f"(clip_length={self.clip_length}, frame_step={self.frame_step}{test})"
        )


class TemporalSegmentSampler(FrameSampler):
    """One snippet of consecutive frames from each of `segment_count` equal parts, as in TSN.

    A snippet lies anywhere in its segment, or in the centre with `test`. `sample_count` keeps
    that many of the segments: any, or evenly spread ones with `test`. Snippets overlap in a video
    too short for them all, and repeat frames in one shorter than a snippet.
    """

    def __init__(
        self,
        segment_count: int,
        snippet_length: int,
        *,
        sample_count: int | None = None,
        test: bool = False,
        rng: Rng = None,
    ) -> None:
        self.segment_count = _positive("segment_count", segment_count)
        self.snippet_length = _positive("snippet_length", snippet_length)
        self.sample_count = (
            self.segment_count if sample_count is None else _positive("sample_count", sample_count)
        )
        if self.sample_count > self.segment_count:
            raise ValueError(
                f"sample_count ({sample_count}) cannot exceed segment_count ({segment_count})"
            )
        self.test_mode = test
        self._random = _RandomPicks(rng)

    def sample(self, video_length: int) -> FrameIndex:
        length = _checked_length(video_length)
        if length <= self.snippet_length:
            return _spread(length - 1, self.snippet_length) * self.sample_count
        starts = self._central_starts(length) if self.test_mode else self._random_starts(length)
        if self.sample_count < self.segment_count:
            starts = [starts[segment] for segment in self._kept_segments()]
        return [slice(start, start + self.snippet_length, 1) for start in starts]

    def segment_video(self, video_length: int) -> tuple[NDArray[np.float64], float]:
        """Where each segment starts, and their common length. Both may be fractional."""
        segment_length = _checked_length(video_length) / self.segment_count
        return np.arange(self.segment_count, dtype=np.float64) * segment_length, segment_length

    def _central_starts(self, length: int) -> list[int]:
        if length < self.segment_count * self.snippet_length:
            return _spread(length - self.snippet_length, self.segment_count)
        starts, segment_length = self.segment_video(length)
        margin = (segment_length - self.snippet_length) / 2
        return [round(start + margin) for start in starts.tolist()]

    def _random_starts(self, length: int) -> list[int]:
        count = self.segment_count
        if length < count * self.snippet_length:
            return self._random.choose(count, length - self.snippet_length + 1)
        starts = []
        for segment, chance in enumerate(self._random.uniforms(count).tolist()):
            first, end = segment * length // count, (segment + 1) * length // count
            starts.append(first + int(chance * (end - first - self.snippet_length + 1)))
        return starts

    def _kept_segments(self) -> list[int]:
        kept, total = self.sample_count, self.segment_count
        if self.test_mode:
            return [(2 * group + 1) * total // (2 * kept) for group in range(kept)]
        return self._random.choose(kept, total)

    def __repr__(self) -> str:
        fewer = self.sample_count < self.segment_count
        kept = f"sample_count={self.sample_count}, " if fewer else ""
        return (
            f"{type(self).__name__}(segment_count={self.segment_count}, "
            f"snippet_length={self.snippet_length}, {kept}test={self.test_mode})"
        )


class LambdaSampler(FrameSampler):
    """Whatever `sampler(video_length)` picks, once it is known to be in range."""

    def __init__(self, sampler: Callable[[int], FrameIndex]) -> None:
        self.sampler = sampler

    def sample(self, video_length: int) -> FrameIndex:
        length = _checked_length(video_length)
        picked = self.sampler(length)
        for index in frame_idx_to_list(picked):
            if not 0 <= index < length:
                raise ValueError(f"the sampler picked index {index} of a video of {length} frames")
        return picked

    def __repr__(self) -> str:
        return f"{type(self).__name__}(sampler={self.sampler!r})"


def frame_idx_to_list(frames_idx: FrameIndex | ArrayLike) -> list[int]:
    """Flatten a slice, or a sequence of slices and integers, into plain indices."""
    indices: list[int] = []
    try:
        for part in [frames_idx] if isinstance(frames_idx, slice) else frames_idx:  # type: ignore[union-attr]
            if isinstance(part, bool | np.bool_):
                raise TypeError("this is a mask, whose indices np.flatnonzero gives")
            if not isinstance(part, slice):
                indices.append(operator.index(part))  # type: ignore[arg-type]
            elif part.stop is None:
                raise ValueError(f"{part} has no stop, so its indices are unknown")
            else:
                step = 1 if part.step is None else part.step
                indices.extend(range(part.start or 0, part.stop, step))
    except TypeError as error:
        raise ValueError(f"indices are a slice, or a list of slices or integers: {error}") from None
    return indices


class _RandomPicks:
    """Draws from `rng`, or else from NumPy's global state, which PyTorch reseeds in each worker."""

    def __init__(self, rng: Rng) -> None:
        self._rng = None if rng is None else np.random.default_rng(rng)

    def uniform(self) -> float:
        return float((self._rng or np.random).random())

    def uniforms(self, count: int) -> NDArray[np.float64]:
        return (self._rng or np.random).random(count)

    def choose(self, count: int, among: int) -> list[int]:
        """`count` indices below `among`, in order, and all different if there are enough."""
        if count > among:
            return sorted((self.uniforms(count) * among).astype(np.intp).tolist())
        return sorted(self.uniforms(among).argsort()[:count].tolist())


def _spread(last: int, count: int) -> list[int]:
    """`count` evenly spaced indices from 0 to `last`, rounded down."""
    return [int(place) for place in np.linspace(0, last, count).tolist()]


def _positive(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {value!r}")
    return int(value)


def _checked_length(video_length: int) -> int:
    if not isinstance(video_length, int | np.integer) or video_length < 1:
        raise ValueError(f"cannot sample from a video of {video_length} frames")
    return int(video_length)
