"""Tells noise from events that trace a shape. It needs no training."""

import numpy as np

from kinesight_drivers.arrays import Floats

_MIN_NEIGHBOURS = 12
_MIN_CORRELATION = 0.05
_MIN_SIGMAS = 6


def is_noise(cells: Floats) -> bool:
    """Whether the busy cells of an `[x, y, t]` grid lie no closer together than chance puts them.

    This is Moran's test of spatial autocorrelation. Each time bin has its own mean, so flicker over
    the whole sensor is noise too, and a hot pixel has no busy neighbour.
    """
    busy = cells > 0
    touching = np.count_nonzero(busy[1:] & busy[:-1]) + np.count_nonzero(busy[:, 1:] & busy[:, :-1])
    if touching < _MIN_NEIGHBOURS:
        return True
    centred = cells - cells.mean(axis=(0, 1))
    shared = (centred[1:] * centred[:-1]).sum() + (centred[:, 1:] * centred[:, :-1]).sum()
    variances = np.square(centred).mean(axis=(0, 1))
    pairs = 2 * cells.shape[0] * cells.shape[1]
    by_chance = _MIN_SIGMAS * np.sqrt(pairs * np.square(variances).sum())
    return bool(shared <= max(by_chance, _MIN_CORRELATION * pairs * variances.sum()))
