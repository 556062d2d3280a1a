"""The `Backend` for training, over the same kernel maps as the NumPy one.

float32 on the CPU runs the numba kernels, forwards and backwards. Any other device or type
gathers, multiplies and scatters with torch's own operations.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from kinesight.sparse import products
from kinesight.sparse.backend import Reduction
from kinesight.sparse.keys import Rows
from kinesight.sparse.maps import KernelMap


def convolve(
    features: Tensor,
    weight: Tensor,
    pairs: KernelMap,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    out: Tensor = _Convolution.apply(features, weight, pairs)  # type: ignore[no-untyped-call]
    if scale is not None:
        out = out * scale
    for term in (shift, residual):
        if term is not None:
            out = out + term
    return out.relu() if relu else out


class _Convolution(torch.autograd.Function):
    """Keeps only its inputs for the backward pass, where autograd would keep every gathered row."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, pairs: KernelMap) -> Tensor:
        context.save_for_backward(features, weight)
        context.pairs = pairs
        return _product(features, weight, pairs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        features, weight = context.saved_tensors
        for_features = for_weight = None
        if context.needs_input_grad[0]:
            for_features = _product(gradient, weight.mT, context.pairs.transposed())
        if context.needs_input_grad[1]:
            for_weight = _weight_gradient(features, gradient, context.pairs)
        return for_features, for_weight, None


def _suits_numba(*tensors: Tensor) -> bool:
    return all(each.is_cpu and each.dtype == torch.float32 for each in tensors)


def _product(features: Tensor, weight: Tensor, pairs: KernelMap) -> Tensor:
    if _suits_numba(features, weight):
        return torch.from_numpy(products.convolve(to_numpy(features), to_numpy(weight), pairs))
    out = features.new_zeros(len(pairs.target.order), weight.shape[2])
    for matrix, (sources, targets) in zip(weight, _by_offset(pairs, features), strict=True):
        out.index_add_(0, targets, features.index_select(0, sources) @ matrix)
    return out


def _weight_gradient(features: Tensor, gradient: Tensor, pairs: KernelMap) -> Tensor:
    if _suits_numba(features, gradient):
        arrays = to_numpy(features), to_numpy(gradient)
        return torch.from_numpy(products.weight_gradient(*arrays, pairs))
    return torch.stack(
        [
            features.index_select(0, sources).T @ gradient.index_select(0, targets)
            for sources, targets in _by_offset(pairs, features)
        ]
    )


def _by_offset(pairs: KernelMap, beside: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    def on_device(rows: Rows) -> Any:
        key = (id(rows), beside.device)
        if key not in pairs.on_device:
            pairs.on_device[key] = _index(rows, beside)
        return pairs.on_device[key]

    sources, targets = on_device(pairs.source.rows), on_device(pairs.target.rows)
    for start, stop in pairwise(pairs.starts.tolist()):
        yield sources[start:stop], targets[start:stop]


def _index(rows: Rows, beside: Tensor) -> Tensor:
    return torch.as_tensor(rows, dtype=torch.int64, device=beside.device)


def reduce(
    features: Tensor, sources: Rows | None, targets: Rows, count: int, how: Reduction
) -> Tensor:
    values = features if sources is None else take(features, sources)
    index = _index(targets, features)
    out = features.new_zeros(count, features.shape[1])
    if how == "max":
        spread = index[:, None].expand_as(values)
        # From -inf, since torch would share the gradient of a maximum of 0 with a start at 0.
        start = out.index_fill(0, index, -torch.inf)
        return start.scatter_reduce(0, spread, values, "amax")
    out = out.index_add(0, index, values)
    if how == "mean":
        return out / index.bincount(minlength=count).clamp(min=1)[:, None]
    return out


def normalise(
    features: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> Tensor:
    return torch.nn.functional.batch_norm(
        features, mean, variance, scale, shift, training=True, momentum=momentum, eps=epsilon
    )


def take(features: Tensor, rows: Rows) -> Tensor:
    return features.index_select(0, _index(rows, features))


def zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    return like.new_zeros(shape)


def relu(features: Tensor) -> Tensor:
    return features.relu()


def softmax(features: Tensor) -> Tensor:
    return features.softmax(dim=1)


def concatenate(features: list[Tensor], axis: int) -> Tensor:
    return torch.cat(features, dim=axis)


def to_numpy(features: Tensor) -> NDArray[Any]:
    return features.numpy(force=True)
