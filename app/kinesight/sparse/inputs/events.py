"""Events as cells in (x, y, t), with the logarithms of the off and on counts as features."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from kinesight.settings.sparse import MAX_GRID, MAX_TIME_BINS
from kinesight.sparse.inputs.encoding import Stored
from kinesight.sparse.inputs.noise import is_noise
from kinesight.sparse.keys import Integers
from kinesight.sparse.tensor import SparseTensor
from kinesight_drivers.arrays import Floats
from kinesight_drivers.events.layout import Events, as_events, check_inside, check_sensor_size
from kinesight_drivers.jit import kernel


class Recording(NamedTuple):
    events: Events
    size: tuple[int, int]
    """The sensor's width and height."""
    origin_us: int | None = None
    """Where a time bin begins: by default, at the first event."""


class EventEncoding(Stored):
    dimensions: ClassVar[int] = 3
    channels: ClassVar[int] = 2

    kind: Literal["events"]
    sensor: tuple[PositiveInt, PositiveInt]
    """The width and height trained on. Other sensors are stretched to it."""
    columns: int = Field(ge=1, le=MAX_GRID)
    rows: int = Field(ge=1, le=MAX_GRID)
    bins: int = Field(ge=1, le=MAX_TIME_BINS)
    bin_us: int = Field(ge=1, le=2**40)

    @property
    def window_us(self) -> int:
        return self.bins * self.bin_us

    def window_start_us(self, newest_us: int, origin_us: int) -> int:
        """Where the window begins whose last bin holds `newest_us`."""
        return newest_us - (newest_us - origin_us) % self.bin_us + self.bin_us - self.window_us

    def encode(self, recording: Recording) -> SparseTensor:
        """The last window of a recording."""
        window = EventWindow(self, recording.size, recording.origin_us)
        window.add(recording.events)
        return window.tensor()

    def is_noise(self, encoded: SparseTensor) -> bool:
        """Whether a window's events trace no shape."""
        return is_noise(encoded.dense((self.columns, self.rows, self.bins))[0].sum(axis=0))


class EventWindow:
    """The time bins of a stream up to the one with its newest event.

    Only counts are kept, so memory is constant, each event is touched once, and the result does
    not depend on how the stream was cut into pieces.
    """

    def __init__(
        self, encoding: EventEncoding, size: tuple[int, int], origin_us: int | None = None
    ) -> None:
        check_sensor_size(*size)
        self.encoding, self.size = encoding, size
        self._newest_us: int | None = None
        self._origin_us = origin_us
        self._start_us = 0
        self._counts = np.zeros((encoding.columns, encoding.rows, encoding.bins, 2), np.uint32)
        self._column_of = np.arange(size[0]) * encoding.columns // size[0]
        self._row_of = np.arange(size[1]) * encoding.rows // size[1]

    def add(self, events: Events) -> None:
        events = as_events(events)
        if not len(events):
            return
        check_inside(events, *self.size)
        if self._origin_us is None:
            self._origin_us = int(events["t"][0])
        newest_us = int(events["t"].max())
        if self._newest_us is None or newest_us > self._newest_us:
            self._advance(newest_us, self._origin_us)
        _count(
            events,
            self._column_of,
            self._row_of,
            self._start_us,
            self.encoding.bin_us,
            self._counts,
        )

    def _advance(self, newest_us: int, origin_us: int) -> None:
        bins, bin_us = self.encoding.bins, self.encoding.bin_us
        start_us = self.encoding.window_start_us(newest_us, origin_us)
        passed = 0 if self._newest_us is None else min((start_us - self._start_us) // bin_us, bins)
        if passed:
            self._counts[:, :, : bins - passed] = self._counts[:, :, passed:]
            self._counts[:, :, bins - passed :] = 0
        self._newest_us, self._start_us = newest_us, start_us

    def ended_before(self, t_us: int) -> bool:
        """Whether a whole window's time has passed without an event."""
        return self._newest_us is None or t_us - self._newest_us > self.encoding.window_us

    def tensor(self) -> SparseTensor:
        counts = self._counts.reshape(-1, 2)
        occupied = np.flatnonzero(counts[:, 0] | counts[:, 1])
        cells = np.unravel_index(occupied, (1, *self._counts.shape[:3]))
        # A sensor with more pixels in each cell sends more events for the same scene.
        gain = np.float32(np.prod(self.encoding.sensor) / np.prod(self.size))
        features: Floats = np.log1p(counts.take(occupied, axis=0).astype(np.float32) * gain)
        return SparseTensor(features, np.stack(cells, axis=1))


@kernel
def _count(
    events: Events,
    column_of: Integers,
    row_of: Integers,
    start_us: int,
    bin_us: int,
    counts: NDArray[np.uint32],
) -> None:
    time_bin, bin_start_us = 0, start_us
    for index in range(len(events)):
        event = events[index]
        # Rarely true, so most events need no division.
        if not 0 <= event["t"] - bin_start_us < bin_us:
            if event["t"] < start_us:
                continue
            time_bin = (event["t"] - start_us) // bin_us
            bin_start_us = start_us + time_bin * bin_us
        counts[column_of[event["x"]], row_of[event["y"]], time_bin, int(event["p"] > 0)] += 1
