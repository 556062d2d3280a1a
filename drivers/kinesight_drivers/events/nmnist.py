"""The `.bin` files of N-MNIST and N-Caltech101: x 8, y 8, polarity 1 and time 23 bits."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from kinesight_drivers.events.file import BLOCK_EVENTS, Block, EventFile, Hints, cut_inside_event
from kinesight_drivers.events.layout import from_words

_EVENT_BYTES = 5
_OVERFLOW_ROW = 240
"""A record with this y is a time overflow marker: it adds 8,192 us to all later times."""
_NMNIST_SIDE_PX = 34


class BinFile(EventFile):
    format = "bin"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        self._count, spare = divmod(path.stat().st_size, _EVENT_BYTES)
        self.damage = cut_inside_event(spare)
        for events, progress, _ in self.blocks():
            # The format has no signature and any bytes decode, so unsorted times are the only sign
            # that this is some other kind of file.
            if np.count_nonzero(np.diff(events["t"]) < 0) > max(len(events) // 8, 2):
                raise ValueError("is not an N-MNIST recording: its times are in no order")
            if progress == 1 and np.all(np.maximum(events["x"], events["y"]) < _NMNIST_SIDE_PX):
                self.size = (_NMNIST_SIDE_PX, _NMNIST_SIDE_PX)
            break

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        overflows = 0
        with self.path.open("rb") as file:
            for start in range(0, self._count, BLOCK_EVENTS):
                count = min(BLOCK_EVENTS, self._count - start)
                data = np.frombuffer(file.read(count * _EVENT_BYTES), np.uint8)
                x, y, high, middle, low = data.reshape(-1, _EVENT_BYTES).T.astype(np.int64)
                is_overflow = y == _OVERFLOW_ROW
                laps = overflows + np.cumsum(is_overflow)
                overflows += int(np.count_nonzero(is_overflow))
                t_us = ((high & 0x7F) << 16 | middle << 8 | low) + (laps << 13)
                words = np.stack([x | y << 16 | (high >> 7) << 32, t_us], axis=1)
                events = from_words(words.compress(~is_overflow, axis=0))
                yield Block(events, (start + count) / self._count)
