"""Coordinate maps (which cells exist) and kernel maps (which cell feeds which), both cached."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import mul
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from kinesight.sparse.kernels import Kernel, PerAxis, per_axis
from kinesight.sparse.keys import Box, Integers, Rows, as_coordinates, pack, sort_rows
from kinesight.sparse.neighbours import END, Search, find_pairs, plan_search, scaled_offsets
from kinesight_drivers.jit import kernel as compiled

TILE_ROWS = 256
"""Neighbouring rows that are finished together, while their features are in the cache."""


class Side(NamedTuple):
    """One end of a kernel map's pairs."""

    rows: Rows
    """The row at this end of each pair."""
    order: Rows
    """All the rows of this end's coordinate map, by ascending key."""
    cuts: Integers
    """`[tiles + 1, K]`: the first pair of each offset in each tile of `order`."""


@dataclass(frozen=True, eq=False)
class KernelMap:
    """For each offset, the pairs of an input row and the output row that it feeds.

    A shift keeps the order of keys, so an offset's pairs ascend at both ends. That is why the same
    lists serve the convolution, its transpose and their gradients, tile by tile.
    """

    source: Side
    target: Side
    starts: Integers
    """`[K + 1]`: offset k has the pairs `starts[k]:starts[k + 1]`."""
    on_device: dict[Any, Any] = field(default_factory=dict)
    """Where the torch backend keeps its copies."""

    def transposed(self) -> KernelMap:
        return KernelMap(self.target, self.source, self.starts, self.on_device)

    def pairs(self, offset: int) -> tuple[Rows, Rows]:
        """The input rows and the output rows of one offset."""
        span = slice(self.starts[offset], self.starts[offset + 1])
        return self.source.rows[span], self.target.rows[span]


class CoordinateMap:
    """Distinct cells, `[n, 1 + D]` with the batch index first, in the order given.

    `stride` is the distance between neighbouring cells. Everything derived from a map is computed
    once, and freed with it.
    """

    def __init__(self, coordinates: ArrayLike, stride: PerAxis = 1) -> None:
        self._rows = as_coordinates(coordinates)
        self.dimensions: int = self._rows.shape[1] - 1
        self.stride = per_axis(stride, self.dimensions, "a tensor's stride")
        self._box = Box.around(self._rows)
        if self._box.low[0] < 0:
            raise ValueError("the first column is the batch index, and cannot be negative")
        self._order, self._rank, first = sort_rows(self._rows, self._box)
        if len(first) < len(self):
            repeated = self._rows[np.argmax(first[self._rank] != np.arange(len(self)))]
            raise ValueError(f"the coordinate {repeated.tolist()} occurs twice: use quantize()")
        self._derived: dict[object, CoordinateMap] = {}
        self._kernel_maps: WeakKeyDictionary[CoordinateMap, dict[bytes, KernelMap]]
        self._kernel_maps = WeakKeyDictionary()

    @classmethod
    def of_distinct(cls, cells: Integers, stride: PerAxis = 1) -> tuple[CoordinateMap, Rows]:
        """The map of the distinct rows of `cells`, sorted, and where each row went."""
        _, inverse, first = sort_rows(cells, Box.around(cells))
        return cls(cells.take(first, axis=0), stride), inverse

    @property
    def coordinates(self) -> Integers:
        view = self._rows.view()
        view.flags.writeable = False
        return view

    def __len__(self) -> int:
        return len(self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._rows, self.stride)

    def strided(self, stride: PerAxis) -> CoordinateMap:
        """The cells, `stride` times as large, that hold any of these."""
        factors = per_axis(stride, self.dimensions, "stride")
        if max(factors) == 1:
            return self
        if factors not in self._derived:
            if max(self.stride) > 1 and (self._rounded_down(self.stride) != self._rows).any():
                raise ValueError(  # no kernel would reach such a cell from the coarser grid
                    f"some coordinates are not multiples of the tensor's stride {self.stride}: "
                    "give the output's coordinates"
                )
            coarse = [a * b for a, b in zip(self.stride, factors, strict=True)]
            self._derived[factors] = self.of_distinct(self._rounded_down(coarse), coarse)[0]
        return self._derived[factors]

    def _rounded_down(self, steps: Sequence[int]) -> Integers:
        return _round_down(self._rows, np.array([1, *steps], np.int64))

    def expanded(self, kernel: Kernel, stride: PerAxis, dilation: PerAxis = 1) -> CoordinateMap:
        """Every cell that a transposed convolution reaches from these, as a map with `stride`."""
        stride = per_axis(stride, self.dimensions, "stride")
        offsets = scaled_offsets(kernel, self._spacing(kernel, stride, dilation))
        key = (stride, offsets.tobytes())
        if key not in self._derived:
            cells = (self._rows[None] + offsets[:, None]).reshape(-1, 1 + self.dimensions)
            self._derived[key] = self.of_distinct(cells, stride)[0]
        return self._derived[key]

    @cached_property
    def origins(self) -> tuple[CoordinateMap, Rows]:
        """One cell at the origin for each batch index in use, and the one that each row has."""
        cells = np.zeros_like(self._rows)
        cells[:, 0] = self._rows[:, 0]
        return self.of_distinct(cells, self.stride)

    def kernel_map(self, target: CoordinateMap, kernel: Kernel, dilation: PerAxis = 1) -> KernelMap:
        """Pair each cell u of `target` with the cells `u + offset * dilation * self.stride`."""
        if target.dimensions != self.dimensions:
            raise ValueError(f"the input is {self.dimensions}D, the output {target.dimensions}D")
        search = plan_search(kernel, self._spacing(kernel, self.stride, dilation), target is self)
        known, key = self._kernel_maps.setdefault(target, {}), search.key
        if key not in known:
            (sources, targets), starts = self._find_pairs(target, search)
            known[key] = KernelMap(
                self._side(sources, starts), target._side(targets, starts), starts
            )
        return known[key]

    def check_kernel(self, kernel: Kernel) -> None:
        if kernel.dimensions != self.dimensions:
            raise ValueError(f"the kernel is {kernel.dimensions}D, the tensor {self.dimensions}D")

    def _spacing(
        self, kernel: Kernel, stride: tuple[int, ...], dilation: PerAxis
    ) -> tuple[int, ...]:
        """The distance between neighbouring offsets along each axis."""
        self.check_kernel(kernel)
        return tuple(map(mul, stride, per_axis(dilation, self.dimensions, "dilation")))

    def _find_pairs(self, target: CoordinateMap, search: Search) -> tuple[Rows, Integers]:
        # The box holds every shifted cell too, so that no key wraps round into another row.
        box = Box(
            np.minimum(self._box.low, target._box.low + search.reach.low),
            np.maximum(self._box.high, target._box.high + search.reach.high),
        )
        steps, _ = box.steps()
        keys = np.concatenate((pack(self._rows, self._order, box.low, steps), [END]))
        wanted = keys[:-1] if target is self else pack(target._rows, target._order, box.low, steps)
        return find_pairs(search, keys, wanted, steps)

    def _side(self, places: Rows, starts: Integers) -> Side:
        cuts = _cuts(places, starts, len(self))
        already_sorted = self._order is self._rank
        return Side(places if already_sorted else self._order.take(places), self._order, cuts)


@compiled
def _round_down(rows: Integers, steps: Integers) -> Integers:
    cells = np.empty_like(rows)
    for column, step in enumerate(steps):
        power_of_two = step & (step - 1) == 0
        for row in range(len(rows)):
            value = rows[row, column]
            cells[row, column] = value & -step if power_of_two else value - value % step
    return cells


@compiled
def _cuts(places: Rows, starts: Integers, count: int) -> Integers:
    tiles = (count + TILE_ROWS - 1) // TILE_ROWS
    cuts = np.empty((tiles + 1, len(starts) - 1), np.int64)
    for offset in range(len(starts) - 1):
        pair = starts[offset]
        for tile in range(tiles + 1):
            while pair < starts[offset + 1] and places[pair] < tile * TILE_ROWS:
                pair += 1
            cuts[tile, offset] = pair
    return cuts
