"""Slow, obvious versions of the engine's operations, and random tensors to try them on."""

import numpy as np

from kinesight.sparse import SparseTensor


def random_tensor(rng, dimensions, count=120, channels=3, low=-3, high=3):
    """Two samples, with their rows in no order."""
    cells = rng.integers(low, high, (count, 1 + dimensions))
    cells[:, 0] = rng.integers(0, 2, count)
    cells = rng.permutation(np.unique(cells, axis=0))
    return SparseTensor(rng.normal(size=(len(cells), channels)), cells)


def neighbours(x, cells, offsets):
    """For each cell, a list of (offset's index, the input's features there)."""
    features = dict(zip(map(tuple, x.coordinates.tolist()), x.features, strict=True))
    for batch, *place in cells.tolist():
        reached = ((batch, *there) for there in (place + offsets).tolist())
        yield [(k, features[cell]) for k, cell in enumerate(reached) if cell in features]


def convolve(x, weight, cells, offsets):
    zero = np.zeros(weight.shape[2])
    rows = [sum((f @ weight[k] for k, f in found), zero) for found in neighbours(x, cells, offsets)]
    return np.reshape(rows, (-1, len(zero)))


def pool(x, how, cells, offsets):
    return [
        getattr(np, how)([f for _, f in found], axis=0) if found else np.zeros(x.channels)
        for found in neighbours(x, cells, offsets)
    ]


def as_set(cells):
    return set(map(tuple, np.asarray(cells).tolist()))
