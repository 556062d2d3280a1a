"""Which lengths in a graph follow the size of its input.

An exporter writes the lengths that it saw into the constants of reshapes and slices. Their values
alone cannot tell 64 channels from 8 x 8 cells, so the batch, the rows and the columns are followed
from the input through every layer.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from kinesight_tools.layers import Layer, Layers

BATCH, ROWS, COLUMNS = range(3)


class Extent(NamedTuple):
    """Where the batch, the rows or the columns lie in a tensor. An axis may hold several."""

    kind: int
    axis: int
    length: int
    step: int = 1
    """How far apart its elements are along the axis."""


def follow_extents(layers: Layers) -> dict[Any, list[Extent]]:
    """The extents in each tensor. Those that a layer splits or mixes are lost from there on."""
    shape, (rows, columns) = layers.shape(layers.picture) or (), layers.picture_axes()
    axes = {BATCH: 0, ROWS: rows, COLUMNS: columns}
    extents = {
        layers.picture: [
            Extent(kind, axis, shape[axis]) for kind, axis in axes.items() if shape[axis] > 1
        ]
    }
    for layer in layers.layers:
        for output in layer.outputs:
            extents[output] = _through(layers, layer, extents, layers.shape(output) or ())
    return extents


def _through(
    layers: Layers, layer: Layer, extents: dict[Any, list[Extent]], after: Sequence[int]
) -> list[Extent]:
    source = next((name for name in layer.inputs if extents.get(name)), None)
    before = layers.shape(source) if source is not None else None
    if not before or not after:
        return []
    known = extents[source]
    if layer.kind == "RESHAPE":
        return [moved for each in known if (moved := _reshaped(each, before, after))]
    if len(before) != len(after):
        return []
    if layer.kind == "TRANSPOSE":
        order = list(layers.axis_order(layer))
        return [each._replace(axis=order.index(each.axis)) for each in known if each.axis in order]
    if layer.kind == "BATCH_MATMUL":
        last = len(after) - 1
        left, right = (
            [_swapped(each, last) if swaps else each for each in extents.get(name, ())]
            for name, swaps in zip(layer.inputs, layers.swaps_last_axes(layer), strict=True)
        )
        return [e for e in left if e.axis != last] + [e for e in right if e.axis == last]
    # Convolutions, pooling and resizing change the length of an extent that fills its axis.
    return [
        each._replace(length=after[each.axis]) if each.length == before[each.axis] else each
        for each in known
    ]


def _reshaped(extent: Extent, before: Sequence[int], after: Sequence[int]) -> Extent | None:
    step = extent.step * math.prod(before[extent.axis + 1 :])
    for axis, length in enumerate(after):
        inner = math.prod(after[axis + 1 :])
        if inner and step % inner == 0 and (inner * length) % (step * extent.length) == 0:
            return extent._replace(axis=axis, step=step // inner)
    return None


def _swapped(extent: Extent, last: int) -> Extent:
    return extent._replace(axis={last: last - 1, last - 1: last}.get(extent.axis, extent.axis))


def powers(extents: Sequence[Extent], axis: int) -> list[int]:
    """The powers of the input's batch, rows and columns to which an axis is proportional."""
    return [
        sum(each.axis == axis and each.kind == kind for each in extents)
        for kind in (BATCH, ROWS, COLUMNS)
    ]
