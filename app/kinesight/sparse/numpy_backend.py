"""The `Backend` that runs on the device: NumPy and numba, in float32."""

import numpy as np

from kinesight.sparse.backend import Reduction
from kinesight.sparse.keys import Rows
from kinesight.sparse.products import convolve as convolve
from kinesight_drivers.arrays import Floats
from kinesight_drivers.jit import kernel
from kinesight_drivers.row_products import plain


def reduce(
    features: Floats, sources: Rows | None, targets: Rows, count: int, how: Reduction
) -> Floats:
    if sources is None:
        sources = np.arange(len(features), dtype=np.int32)
    out = np.zeros((count, features.shape[1]), np.float32)
    members = np.zeros(count, np.int32)
    _reduce(plain(features), sources, targets, how == "max", out, members)
    if how == "mean":
        out /= np.maximum(members, 1).astype(np.float32)[:, None]
    return out


@kernel
def _reduce(
    features: Floats, sources: Rows, targets: Rows, largest: bool, out: Floats, members: Rows
) -> None:
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if largest and members[target]:
            for column in range(out.shape[1]):
                out[target, column] = np.maximum(out[target, column], features[source, column])
        else:
            for column in range(out.shape[1]):
                out[target, column] += features[source, column]
        members[target] += 1


def normalise(
    features: Floats,
    scale: Floats,
    shift: Floats,
    mean: Floats,
    variance: Floats,
    momentum: float,
    epsilon: float,
) -> Floats:
    count = len(features)
    centre = features.mean(axis=0, dtype=np.float64)
    spread = features.var(axis=0, dtype=np.float64)
    mean += momentum * (centre - mean)
    variance += momentum * (spread * count / (count - 1) - variance)
    return np.asarray((features - centre) * (scale / np.sqrt(spread + epsilon)) + shift, np.float32)


def take(features: Floats, rows: Rows) -> Floats:
    return features.take(rows, axis=0)


def zeros(shape: tuple[int, ...], like: Floats) -> Floats:
    return np.zeros(shape, like.dtype)


def relu(features: Floats) -> Floats:
    return np.maximum(features, np.float32(0))


def softmax(features: Floats) -> Floats:
    powers: Floats = np.exp(features - features.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def concatenate(features: list[Floats], axis: int) -> Floats:
    return np.concatenate(features, axis=axis)


def to_numpy(features: Floats) -> Floats:
    return features
