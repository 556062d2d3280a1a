"""Layers. They hold NumPy arrays and run as they are; `TorchModule` makes any of them trainable."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from kinesight.sparse import functional
from kinesight.sparse.backend import Array, backend_of
from kinesight.sparse.kernels import Kernel, PerAxis, per_axis
from kinesight.sparse.tensor import SparseTensor
from kinesight_drivers.arrays import Floats

Seed: TypeAlias = np.random.Generator | int | None


class Layer(ABC):
    """A function of a sparse tensor. Its parts are attributes: layers, alone or in collections."""

    learned: ClassVar[tuple[str, ...]] = ()
    """The attributes that gradients train."""
    measured: ClassVar[tuple[str, ...]] = ()
    """The attributes that are saved but not trained."""
    training = False

    @abstractmethod
    def __call__(self, x: SparseTensor) -> SparseTensor: ...

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Layer]]:
        """This layer and all within it, each with the prefix of its arrays' names."""
        yield prefix, self
        for name, part in self.parts(prefix):
            if isinstance(part, Layer):
                yield from part.walk(f"{name}.")

    def parts(self, prefix: str = "") -> Iterator[tuple[str, object]]:
        """Its own attributes by name, with lists, tuples and dicts taken apart."""
        return _items_in(vars(self), prefix)

    def slots(self) -> Iterator[tuple[str, Layer, str]]:
        """The full name of each array, the layer that holds it, and its attribute there."""
        for prefix, layer in self.walk():
            for attribute in (*layer.learned, *layer.measured):
                if getattr(layer, attribute) is not None:
                    yield prefix + attribute, layer, attribute

    def state(self) -> dict[str, Floats]:
        return {name: getattr(layer, attribute) for name, layer, attribute in self.slots()}

    def load_state(self, state: Mapping[str, Floats]) -> None:
        """Take copies of the arrays of an identical network."""
        mine = {name: tuple(array.shape) for name, array in self.state().items()}
        given = {name: tuple(array.shape) for name, array in state.items()}
        if mine != given:
            name = min(dict(mine.items() ^ given.items()))
            raise ValueError(
                f"the weights do not fit the network: {name} is {given.get(name, 'missing')}, "
                f"and should be {mine.get(name, 'absent')}"
            )
        for name, layer, attribute in self.slots():
            setattr(layer, attribute, np.array(state[name], np.float32, order="C"))


def _items_in(
    whole: Mapping[Any, Any] | Sequence[Any], prefix: str
) -> Iterator[tuple[str, object]]:
    for name, part in whole.items() if isinstance(whole, Mapping) else enumerate(whole):
        if isinstance(part, Mapping | list | tuple):
            yield from _items_in(part, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", part


def _random_weight(shape: tuple[int, ...], gain: float, seed: Seed) -> Floats:
    """Random weights with a variance of `gain` divided by the fan-in."""
    if min(shape) < 1:
        raise ValueError(f"a layer needs at least one input and one output, not {shape[-2:]}")
    variance = gain / math.prod(shape[:-1])
    weight = np.random.default_rng(seed).standard_normal(shape, np.float32)
    weight *= variance**0.5
    return weight


class Convolution(Layer):
    """`functional.convolve` with weights of its own."""

    learned = ("weight", "bias")

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Kernel,
        *,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        transposed: bool = False,
        bias: bool = False,
        seed: Seed = None,
    ) -> None:
        self.kernel, self.transposed = kernel, transposed
        self.stride = per_axis(stride, kernel.dimensions, "stride")
        self.dilation = per_axis(dilation, kernel.dimensions, "dilation")
        shape = (len(kernel), inputs, outputs)
        self.weight: Array = _random_weight(shape, 2, seed)
        self.bias: Array = np.zeros(outputs, np.float32) if bias else None

    def __call__(
        self, x: SparseTensor, coordinates: functional.Cells | None = None
    ) -> SparseTensor:
        return functional.convolve(
            x,
            self.weight,
            self.kernel,
            self.bias,
            stride=self.stride,
            dilation=self.dilation,
            transposed=self.transposed,
            coordinates=coordinates,
        )


class Linear(Layer):
    learned = ("weight", "bias")

    def __init__(self, inputs: int, outputs: int, *, seed: Seed = None) -> None:
        self.weight: Array = _random_weight((inputs, outputs), 1 / 3, seed)
        self.bias: Array = np.zeros(outputs, np.float32)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        _check_channels(x, self.weight)
        return x.with_features(x.features @ self.weight + self.bias)


class BatchNorm(Layer):
    """Normalises each channel over all the rows of a batch."""

    learned = ("scale", "shift")
    measured = ("mean", "variance")
    momentum = 0.1
    epsilon = 1e-5

    def __init__(self, channels: int) -> None:
        self.scale: Array = np.ones(channels, np.float32)
        self.shift: Array = np.zeros(channels, np.float32)
        self.mean: Array = np.zeros(channels, np.float32)
        self.variance: Array = np.ones(channels, np.float32)

    def folded(self) -> tuple[Array, Array]:
        """The scale and shift that this layer applies outside training."""
        factor = self.scale / (self.variance + self.epsilon) ** 0.5
        return factor, self.shift - self.mean * factor

    def __call__(self, x: SparseTensor) -> SparseTensor:
        _check_channels(x, self.scale)
        if self.training and len(x) > 1:
            arrays = x.features, self.scale, self.shift, self.mean, self.variance
            normal = backend_of(*arrays).normalise(*arrays, self.momentum, self.epsilon)
            return x.with_features(normal)
        factor, term = self.folded()
        return x.with_features(x.features * factor + term)


def _check_channels(x: SparseTensor, array: Array) -> None:
    backend_of(x.features, array)
    if x.channels != len(array):
        raise ValueError(f"this layer takes {len(array)} channels, not {x.channels}")


class ConvolutionUnit(Layer):
    """Convolution, batch norm, an optional residual and ReLU: outside training, a single pass."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Kernel,
        *,
        stride: PerAxis = 1,
        transposed: bool = False,
        relu: bool = True,
        seed: Seed = None,
    ) -> None:
        self.convolution = Convolution(
            inputs, outputs, kernel, stride=stride, transposed=transposed, seed=seed
        )
        self.norm = BatchNorm(outputs)
        self.relu = relu

    def __call__(self, x: SparseTensor, residual: SparseTensor | None = None) -> SparseTensor:
        """With a `residual`, the output has its cells."""
        layer = self.convolution
        if self.training:
            y = self.norm(layer(x, residual))
            y = y if residual is None else y + residual
            return functional.relu(y) if self.relu else y
        functional.check_weight(x, layer.weight, layer.kernel)
        cells, pairs = functional.connect(
            x, layer.kernel, layer.stride, layer.dilation, layer.transposed, residual
        )
        added = None if residual is None else residual.features
        features = backend_of(x.features, layer.weight).convolve(
            x.features, layer.weight, pairs, *self.norm.folded(), added, self.relu
        )
        return x.with_features(features, cells)


class ResidualBlock(Layer):
    """Two convolutions beside a shortcut."""

    def __init__(self, inputs: int, outputs: int, kernel: Kernel, *, seed: Seed = None) -> None:
        rng = np.random.default_rng(seed)
        self.first = ConvolutionUnit(inputs, outputs, kernel, seed=rng)
        self.second = ConvolutionUnit(outputs, outputs, kernel, seed=rng)
        self.shortcut = None
        if inputs != outputs:
            point = Kernel.cube(1, kernel.dimensions)
            self.shortcut = ConvolutionUnit(inputs, outputs, point, relu=False, seed=rng)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        return self.second(self.first(x), self.shortcut(x) if self.shortcut else x)


class Sequential(Layer):
    def __init__(self, *layers: Layer) -> None:
        self.layers = list(layers)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        for layer in self.layers:
            x = layer(x)
        return x
