"""The head's box and keypoint branches, computed only at the cells that see somebody.

Over the whole grid they are nearly a third of the network's work, and all but a few dozen of their
results are thrown away. Here they also run in float, whatever the rest of the network does.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.jit import kernel
from kinesight_drivers.row_products import add_row_products, padded_to_lanes

Cells: TypeAlias = NDArray[np.int32]
"""`[n, 2]`: row and column."""
_NOWHERE = -1


class Branches:
    """One stride's two branches: each is two 3x3 convolutions with a SiLU, and then a 1x1."""

    def __init__(self, arrays: Mapping[str, Floats], level: int) -> None:
        self._branches = []
        for branch in ("boxes", "keypoints"):
            layers = []
            for depth in range(3):
                weights, bias = (
                    arrays[f"{level}/{branch}/{depth}/{n}"] for n in ("weights", "bias")
                )
                taps = weights.reshape(len(weights), -1, weights.shape[3]).transpose(1, 2, 0)
                layers.append((padded_to_lanes(taps), np.array(bias)))
            self._branches.append(layers)

    def at(self, features: Tensor, cells: Cells) -> list[Floats]:
        """The boxes' and the keypoints' outputs, each `[n, channels]`."""
        height, width, _ = features.values.shape
        near, near_places = _neighbourhood(cells, height, width)
        far, far_places = _neighbourhood(near, height, width)
        read = features._replace(values=features.values[far[:, 0], far[:, 1]]).dequantised()
        pairs = _pairs(near, far_places), _pairs(cells, near_places), _own_pairs(len(cells))
        results = []
        for layers in self._branches:
            values = read
            for depth, (taps, bias) in enumerate(layers):
                values = _convolve(values, taps, bias, depth < 2, *pairs[depth])
            results.append(values)
        return results


@kernel
def _neighbourhood(cells: Cells, height: int, width: int) -> tuple[Cells, NDArray[np.int32]]:
    """The cells and those around them, and each one's place among these on a grid with a border."""
    places = np.full((height + 2, width + 2), _NOWHERE, np.int32)
    found = np.empty((9 * len(cells), 2), np.int32)
    count = 0
    for row, column in cells:
        for y in range(max(row - 1, 0), min(row + 2, height)):
            for x in range(max(column - 1, 0), min(column + 2, width)):
                if places[y + 1, x + 1] == _NOWHERE:
                    places[y + 1, x + 1] = count
                    found[count, 0], found[count, 1] = y, x
                    count += 1
    return found[:count], places


@kernel
def _pairs(cells: Cells, places: NDArray[np.int32]) -> tuple[NDArray[Any], ...]:
    """For each tap of a 3x3 kernel: the rows that it reads, those that it adds to, and how many."""
    sources = np.empty((9, len(cells)), np.int32)
    targets = np.empty((9, len(cells)), np.int32)
    counts = np.zeros(9, np.int64)
    for tap in range(9):
        for index, (row, column) in enumerate(cells):
            source = places[row + tap // 3, column + tap % 3]
            if source != _NOWHERE:
                sources[tap, counts[tap]], targets[tap, counts[tap]] = source, index
                counts[tap] += 1
    return sources, targets, counts


def _own_pairs(count: int) -> tuple[NDArray[Any], ...]:
    rows = np.arange(count, dtype=np.int32)[None]
    return rows, rows, np.array([count], np.int64)


@kernel
def _convolve(
    values: Floats,
    taps: Floats,
    bias: Floats,
    silu: bool,
    sources: NDArray[np.int32],
    targets: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> Floats:
    sums = np.zeros((targets.shape[1], taps.shape[2]), np.float32)
    for tap in range(len(taps)):
        add_row_products(values, taps[tap], sources[tap], targets[tap], 0, counts[tap], sums)
    out = np.empty((len(sums), len(bias)), np.float32)
    for row in range(len(out)):
        for channel in range(len(bias)):
            x = sums[row, channel] + bias[channel]
            out[row, channel] = x / (np.float32(1) + np.exp(-x)) if silu else x
    return out
