"""Pairing the descriptors of two pictures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.contract import describe
from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.brief import NO_DISTANCE, nearest

MAX_COMPARISONS = 10**10


class Matches(NamedTuple):
    pairs: NDArray[np.int32]
    """`[n, 2]` rows of the first and of the second list, in the order of the first."""
    distances: NDArray[np.int32]
    """How many of the 256 bits differ."""


def match_descriptors(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    *,
    max_distance: int = 64,
    ratio: float | None = 0.8,
    mutual: bool = True,
) -> Matches:
    """Pair each int32 `[n, 8]` row of `first` with its nearest in `second`, by Hamming distance.

    A pair stands if it differs in at most `max_distance` bits, and in fewer than `ratio` times as
    many as the runner-up, and with `mutual` if it is also the nearest the other way round.
    """
    queries, candidates = _as_bits(first), _as_bits(second)
    if not 0 <= max_distance <= 256:
        raise ValueError(f"max_distance must be from 0 to 256 bits, not {max_distance}")
    if ratio is not None and not 0 < ratio <= 1:
        raise ValueError(f"ratio must be above 0 and at most 1, or None, not {ratio}")
    if len(first) * len(second) > MAX_COMPARISONS:
        raise ValueError(
            f"{len(first)} by {len(second)} descriptors is over {MAX_COMPARISONS:,} comparisons"
        )
    best, distances, runner_up, best_back = nearest(queries, candidates)
    keep = distances <= max_distance
    if ratio is not None:
        keep &= (distances < ratio * runner_up) | (runner_up == NO_DISTANCE)
    rows = np.flatnonzero(keep).astype(np.int32)
    if mutual:
        rows = rows[best_back[best[rows]] == rows]
    return Matches(np.column_stack((rows, best[rows])), distances[rows])


def _as_bits(descriptors: NDArray[np.int32]) -> NDArray[np.uint64]:
    is_array = isinstance(descriptors, np.ndarray) and descriptors.dtype == np.int32
    if not (is_array and descriptors.shape[1:] == (8,)):
        raise ValueError(
            f"descriptors are int32 [n, 8], the used rows of one batch item, "
            f"not {describe(descriptors)}"
        )
    return dense(descriptors).view(np.uint64)
