"""What a sampler can be applied to."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinesight.clips.clip import Clip
from kinesight.samplers import FrameIndex, FrameSampler, frame_idx_to_list

MAX_CLIP_BYTES = 4 << 30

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
        picked = frame_idx_to_list(indices)
        if not picked:
            raise ValueError(f"{self.name}: a clip needs at least one index")
        for index in (min(picked), max(picked)):
            if not 0 <= index < len(self):
                raise ValueError(f"{self.name}: index {index} is outside 0 to {len(self) - 1}")
        return self._take(np.array(picked, np.int64))

    @abstractmethod
    def _take(self, indices: NDArray[np.int64]) -> ClipT: ...

    def _check_size(self, size_bytes: int) -> None:
        if size_bytes > MAX_CLIP_BYTES:
            raise ValueError(
                f"{self.name}: this clip would take {size_bytes / 2**30:.1f} GiB, and the limit "
                f"is {MAX_CLIP_BYTES >> 30} GiB: sample less of it, or at a smaller size"
            )
