"""What a sampler can be applied to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.clips.clip import Clip
from kinesight.samplers import FrameIndex, FrameSampler, frame_idx_to_list

MAX_CLIP_BYTES = 4 << 30
MAX_INDICES = 10_000_000

Indices: TypeAlias = NDArray[np.int64]
ClipT = TypeVar("ClipT", bound=Clip, covariant=True)


class ClipSource(ABC, Generic[ClipT]):
    """A numbered sequence: a video's frames, a recording's windows or a person's poses."""

    name: str

    @abstractmethod
    def __len__(self) -> int: ...

    def sample(self, sampler: FrameSampler) -> ClipT:
        """The clip that `sampler` picks."""
        return self.take(sampler.sample(len(self)))

    def take(self, indices: FrameIndex | ArrayLike) -> ClipT:
        """The clip of these items, in the order given. An item may repeat."""
        return self._take(self._checked(indices, MAX_INDICES))

    def take_each(self, picks: Iterable[FrameIndex | ArrayLike]) -> Iterator[ClipT]:
        """A clip for each pick. A video is read once for all of them, so give early ones first."""
        checked, room = [], MAX_INDICES
        for indices in picks:
            checked.append(self._checked(indices, room))
            room -= len(checked[-1])
        return self._take_each(checked)

    @abstractmethod
    def _take(self, indices: Indices) -> ClipT: ...

    def _take_each(self, picks: Sequence[Indices]) -> Iterator[ClipT]:
        return map(self._take, picks)

    def _checked(self, indices: FrameIndex | ArrayLike, room: int) -> Indices:
        if _slice_length(indices) > room or len(picked := frame_idx_to_list(indices)) > room:
            raise ValueError(
                f"{self.name}: more than {MAX_INDICES:,} indices are asked for at once"
            )
        if not picked:
            raise ValueError(f"{self.name}: a clip needs at least one index")
        for index in (min(picked), max(picked)):
            if not 0 <= index < len(self):
                raise ValueError(f"{self.name}: index {index} is outside 0 to {len(self) - 1}")
        return np.array(picked, np.int64)

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > MAX_CLIP_BYTES:
            raise ValueError(
                f"{self.name}: this needs {size_bytes / 2**30:.1f} GiB at once, and the limit "
                f"is {MAX_CLIP_BYTES >> 30} GiB: sample less of it, or at a smaller size"
            )


def _slice_length(indices: object) -> float:
    """About how many indices a slice holds, so that a huge one is refused before it is listed."""
    if not isinstance(indices, slice):
        return 0
    return float(((indices.stop or 0) - (indices.start or 0)) / (indices.step or 1))
