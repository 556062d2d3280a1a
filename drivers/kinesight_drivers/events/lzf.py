"""LZF, h5py's own codec, with which M3ED is compressed.

A byte below 32 is followed by that many literal bytes and one more. Any other byte has the length
of a copy in its top three bits, extended by a further byte if they are all set, and the top of the
distance back in the rest. Most runs are short, so whole vectors are copied past their ends.
"""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import load, store

_SPARE = 32


@kernel
def _expand(data: NDArray[np.uint8], out: NDArray[np.uint8]) -> bool:
    """Both arrays have `_SPARE` bytes after their content."""
    end, size = len(data) - _SPARE, len(out) - _SPARE
    at = done = 0
    while at < end and done < size:
        control = np.int64(data[np.uint64(at)])
        if control < 32:
            store(out, done, load(data, at + 1, 32))
            at, done = at + int(control) + 2, done + int(control) + 1
            continue
        is_long = np.int64(control >= 7 << 5)
        length = int((control >> 5) + 2 + is_long * data[np.uint64(at + 1)])
        back = int((control & 31) << 8 | data[np.uint64(at + 1 + is_long)]) + 1
        at += 2 + int(is_long)
        if back > done or done + length > size:
            return False
        if back >= 8:
            for place in range(done, done + length, 8):
                store(out, place, load(out, place - back, 8))
        else:
            for place in range(done, done + length):
                out[np.uint64(place)] = out[np.uint64(place - back)]
        done += length
    return at == end and done == size


def decompress(data: bytes, size: int) -> NDArray[np.uint8] | None:
    """The `size` bytes that `data` stands for, or None if it is damaged."""
    out = np.empty(size + _SPARE, np.uint8)
    return out[:size] if _expand(np.frombuffer(data + bytes(_SPARE), np.uint8), out) else None
