"""Finding the pairs of cells that a kernel joins, by merging two ascending lists of keys."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kinesight.sparse.kernels import Kernel
from kinesight.sparse.keys import Box, Integers, Rows
from kinesight.sparse.threads import share
from kinesight_drivers.jit import kernel as compiled

END = np.int64(2**63 - 1)
"""A sentinel that is greater than every key."""
_NS_PER_KEY = 3


class Search(NamedTuple):
    """The part of a search that does not depend on the cells."""

    key: bytes
    """Equal for searches that give the same pairs."""
    reach: Box
    """The box around the offsets and zero."""
    offsets: Integers
    """`[n, 1 + D]`: those that are searched for, in ascending order."""
    lines: Integers
    """Where each run of `offsets` begins that differs only along the last axis, and the end."""
    row: Integers
    """`[K]`: for each of the kernel's offsets, the row of `offsets` that gives its pairs."""
    swapped: Integers
    """`[K]`: 1 where that row is the offset's negative, so that the pairs' ends change places."""


def scaled_offsets(kernel: Kernel, spacing: tuple[int, ...]) -> Integers:
    """`[K, 1 + D]`, with a zero for the batch index."""
    return np.pad(kernel.offsets * spacing, ((0, 0), (1, 0)))


@lru_cache(maxsize=256)
def plan_search(kernel: Kernel, spacing: tuple[int, ...], within_one_map: bool) -> Search:
    """Within one map, an offset's pairs are those of its negative, so only one is searched for."""
    offsets = scaled_offsets(kernel, spacing)
    own = np.arange(len(kernel))
    opposite = [k if other is None else other for k, other in enumerate(kernel.opposites)]
    stand_in = np.minimum(own, opposite) if within_one_map else own
    searched, row = np.unique(offsets[stand_in], axis=0, return_inverse=True)
    new_line = (searched[1:, :-1] != searched[:-1, :-1]).any(axis=1)
    return Search(
        offsets.tobytes(),
        Box(offsets.min(axis=0, initial=0), offsets.max(axis=0, initial=0)),
        searched,
        np.flatnonzero([True, *new_line, True]),
        row.ravel(),
        (stand_in != own).astype(np.int64),
    )


def find_pairs(
    search: Search, sources: Integers, targets: Integers, steps: Integers
) -> tuple[Rows, Integers]:
    """`[2, pairs]` places in `sources` and `targets`, and `[K + 1]` where each offset's begin.

    `sources` ends with END. `steps` are those of the box in which the keys were counted.
    """
    shifts, counts = search.offsets @ steps, np.empty(len(search.offsets), np.int64)
    pieces: dict[int, Rows] = {}

    def work(start: int, stop: int) -> None:
        lines = search.lines[start : stop + 1]
        pieces[start] = _match_lines(sources, targets, shifts, lines, counts)

    count = len(search.lines) - 1
    share(work, count, _NS_PER_KEY * count * (len(sources) + len(targets)))
    found = np.concatenate([pieces[at] for at in sorted(pieces)]) if len(pieces) > 1 else pieces[0]
    return _in_kernel_order(found, counts, search.row, search.swapped)


@compiled
def _match_lines(
    sources: Integers, targets: Integers, shifts: Integers, lines: Integers, counts: Integers
) -> Rows:
    """The `[n, 2]` pairs of some lines' offsets. Each offset's number of them goes in `counts`."""
    cursors = np.empty(len(targets), np.int32)
    found, used = np.empty((2 * len(targets), 2), np.int32), 0
    for line in range(len(lines) - 1):
        _seek(sources, targets, shifts[lines[line]], cursors)
        for k in range(lines[line], lines[line + 1]):
            if used + len(targets) > len(found):
                larger = np.empty((2 * len(found), 2), np.int32)
                for pair in range(used):
                    larger[pair, 0], larger[pair, 1] = found[pair, 0], found[pair, 1]
                found = larger
            counts[k] = _match(sources, targets, shifts[k], cursors, found[used:])
            used += counts[k]
    return found[:used]


@compiled
def _seek(sources: Integers, targets: Integers, shift: int, cursors: Rows) -> None:
    """Merge the two lists: each cursor becomes the first source not below `target + shift`."""
    source = target = np.uint64(0)  # unsigned indices need no check of their sign
    while target < np.uint64(len(targets)):
        # No branches: which list is ahead cannot be predicted.
        behind = sources[source] < targets[target] + shift
        cursors[target] = source
        source += np.uint64(behind)
        target += np.uint64(not behind)


@compiled
def _match(sources: Integers, targets: Integers, shift: int, cursors: Rows, found: Rows) -> int:
    """Put the places where `source == target + shift` in `found[:n]`, and return n.

    The cursors come from `_seek`, and are left ready for a slightly larger shift. So the offsets
    along a line of a kernel share one merge, which is the slow part.
    """
    count = np.uint64(0)
    for target in range(len(targets)):
        source, wanted = np.uint64(np.uint32(cursors[target])), targets[target] + shift
        while sources[source] < wanted:
            source += np.uint64(1)
        hit = np.uint64(sources[source] == wanted)
        found[count, 0], found[count, 1] = source, target
        cursors[target] = source + hit
        count += hit
    return int(count)


@compiled
def _in_kernel_order(
    found: Rows, counts: Integers, row: Integers, swapped: Integers
) -> tuple[Rows, Integers]:
    ends, starts = np.cumsum(counts), np.zeros(len(row) + 1, np.int64)
    for k in range(len(row)):
        starts[k + 1] = starts[k] + counts[row[k]]
    places = np.empty((2, starts[-1]), np.int32)
    for k in range(len(row)):
        pairs = found[ends[row[k]] - counts[row[k]] : ends[row[k]]]
        first, second = places[swapped[k], starts[k] :], places[1 - swapped[k], starts[k] :]
        for pair in range(len(pairs)):
            first[pair], second[pair] = pairs[pair, 0], pairs[pair, 1]
    return places, starts
