"""Each person's poses over time: whole tracks offline, a ring buffer of recent ones live."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from kinesight.clips.clip import PoseClip
from kinesight.clips.sequence import ClipSource, Indices
from kinesight.core.results import Person
from kinesight_drivers.arrays import Floats


class PeopleInFrame(Protocol):
    """What is read of a packet."""

    source: str
    index: int
    t_us: int
    width: int
    height: int
    first: bool
    people: list[Person]


class _Sighting(NamedTuple):
    frame: int
    t_us: int
    keypoints: Floats


class Track(ClipSource[PoseClip]):
    """One person's poses, oldest first. Frames in which they were not seen are left out."""

    def __init__(self, person_id: int, packet: PeopleInFrame, capacity: int | None) -> None:
        self.person_id = person_id
        self.name = f"person {person_id} of {packet.source}"
        self._source, self._width, self._height = packet.source, packet.width, packet.height
        self._sightings: deque[_Sighting] = deque(maxlen=capacity)

    def __len__(self) -> int:
        return len(self._sightings)

    @property
    def last_seen_us(self) -> int:
        return self._sightings[-1].t_us

    def add(self, packet: PeopleInFrame, keypoints: Floats) -> None:
        self._sightings.append(_Sighting(packet.index, packet.t_us, keypoints.astype(np.float32)))

    def _take(self, indices: Indices) -> PoseClip:
        frames, times_us, keypoints = zip(*(self._sightings[i] for i in indices), strict=True)
        return PoseClip(
            source=self._source,
            width=self._width,
            height=self._height,
            indices=np.array(frames, np.int64),
            t_us=np.array(times_us, np.int64),
            person_id=self.person_id,
            keypoints=np.array(keypoints),
        )


class PoseHistory(Mapping[int, Track]):
    """A stage that files every tracked person's pose under their id.

    With a `capacity` it is a ring buffer whose memory is bounded: it keeps that many of each
    person's latest poses, and forgets a person unseen for `forget_after_us`. Without one it keeps
    everything. Either way it starts afresh with each source and after a seek, as ids do.
    """

    def __init__(self, capacity: int | None = None, *, forget_after_us: int = 2_000_000) -> None:
        if capacity is not None and capacity < 1:
            raise ValueError(f"capacity must be 1 or more, not {capacity}")
        self.capacity = capacity
        self.forget_after_us = forget_after_us
        self._tracks: dict[int, Track] = {}

    def __call__(self, packet: PeopleInFrame) -> None:
        if packet.first:
            self._tracks = {}
        if self.capacity is not None:
            oldest_us = packet.t_us - self.forget_after_us
            self._tracks = {k: t for k, t in self._tracks.items() if t.last_seen_us >= oldest_us}
        for person in packet.people:
            if person.id is None:
                continue
            if person.id not in self._tracks:
                self._tracks[person.id] = Track(person.id, packet, self.capacity)
            self._tracks[person.id].add(packet, person.keypoints)

    def __getitem__(self, person_id: int) -> Track:
        return self._tracks[person_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._tracks)

    def __len__(self) -> int:
        return len(self._tracks)
