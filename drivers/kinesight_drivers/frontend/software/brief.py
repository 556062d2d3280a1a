"""BRIEF descriptors, with the device's pattern, and the distances between them."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.software.pyramid import Bytes
from kinesight_drivers.frontend.software.selection import Ints
from kinesight_drivers.jit import kernel
from kinesight_drivers.simd import count_ones

PATCH_RADIUS_PX = 15
NO_DISTANCE = 257


def _pattern() -> NDArray[np.int64]:
    """`[256, 2, 2]`: for each test, x and y of its two pixels, drawn by xorshift32."""
    state, draws = 0x9E3779B9, []
    for _ in range(256 * 4):
        state ^= (state << 13) & 0xFFFFFFFF
        state ^= state >> 17
        state ^= (state << 5) & 0xFFFFFFFF
        draws.append(state % 31 - PATCH_RADIUS_PX)
    return np.array(draws, np.int64).reshape(256, 2, 2)


_PATTERN = _pattern()


@kernel
def describe(image: Bytes, corners: Ints, descriptors: Ints) -> None:
    """Fill a row of `descriptors [n, 8]` for each corner, whose patch lies in the image."""
    width = image.shape[1]
    pixels = image.reshape(-1)
    offsets = np.empty(512, np.uint32)
    for k in range(512):
        x, y = _PATTERN[k & 255, k >> 8]
        offsets[k] = (y + PATCH_RADIUS_PX) * width + x + PATCH_RADIUS_PX
    for i in range(len(corners)):
        patch = pixels[
            (corners[i, 1] - PATCH_RADIUS_PX) * width + corners[i, 0] - PATCH_RADIUS_PX :
        ]
        for word in range(8):
            bits = 0
            for bit in range(32):
                test = 32 * word + bit
                bits |= int(patch[offsets[test]] < patch[offsets[256 + test]]) << bit
            descriptors[i, word] = bits


@kernel
def nearest(
    queries: NDArray[np.uint64], candidates: NDArray[np.uint64]
) -> tuple[Ints, Ints, Ints, Ints]:
    """Compare all `[n, 4]` queries with all `[m, 4]` candidates by Hamming distance.

    Returns each query's nearest candidate, that distance and the next smallest, and then each
    candidate's nearest query. The first of equals wins, and a missing distance is NO_DISTANCE.
    """
    best = np.zeros(len(queries), np.int32)
    first, second = np.empty_like(best), np.empty_like(best)
    best_back = np.zeros(len(candidates), np.int32)
    closest = np.full(len(candidates), NO_DISTANCE, np.int32)
    words, distances = candidates.T.copy(), np.empty_like(closest)
    for i in range(len(queries)):
        a, b, c, d = queries[i, 0], queries[i, 1], queries[i, 2], queries[i, 3]
        for j in range(len(candidates)):  # Apart from the search below, so that it vectorises.
            low = count_ones(a ^ words[0, j]) + count_ones(b ^ words[1, j])
            distances[j] = low + count_ones(c ^ words[2, j]) + count_ones(d ^ words[3, j])
        smallest = runner_up = NO_DISTANCE
        for j in range(len(candidates)):
            bits = distances[j]
            if bits < runner_up:
                if bits < smallest:
                    best[i] = j
                smallest, runner_up = min(bits, smallest), max(bits, smallest)
            if bits < closest[j]:
                closest[j], best_back[j] = bits, i
        first[i], second[i] = smallest, runner_up
    return best, first, second, best_back
