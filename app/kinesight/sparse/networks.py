"""The residual Minkowski networks of Choy, Gwak and Savarese (2019).

In 4D the last axis is time, which the first layer and the strides leave alone.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kinesight.settings.sparse import TimeKernel
from kinesight.sparse.functional import concatenate, global_pool
from kinesight.sparse.kernels import Kernel
from kinesight.sparse.layers import (
    BatchNorm,
    Convolution,
    ConvolutionUnit,
    Layer,
    Linear,
    ResidualBlock,
    Seed,
    Sequential,
)
from kinesight.sparse.tensor import SparseTensor


class _Parts:
    """Makes the layers that both networks are built from."""

    def __init__(self, dimensions: int, blocks: int, kernel: TimeKernel, seed: Seed) -> None:
        if dimensions not in (2, 3, 4):
            raise ValueError(f"these networks have 2, 3 or 4 dimensions, not {dimensions}")
        if kernel not in ("hybrid", "tesseract"):
            raise ValueError(f"kernel must be 'hybrid' or 'tesseract', not {kernel!r}")
        if blocks < 1:
            raise ValueError(f"each level needs at least one block, not {blocks}")
        self.dimensions, self.block_count = dimensions, blocks
        shape = Kernel.hybrid if dimensions == 4 and kernel == "hybrid" else Kernel.cube
        self.kernel = shape(3, dimensions)
        self.rng = np.random.default_rng(seed)

    def _in_space(self, size: int) -> tuple[int, ...]:
        return (size, size, size, 1)[: self.dimensions]

    def stem(self, inputs: int, widths: Sequence[int]) -> Layer:
        if len(widths) < 2 or min(widths) < 1:
            raise ValueError(f"widths must be two or more channel counts, not {list(widths)}")
        kernel = Kernel.cube(self._in_space(5), self.dimensions)
        return ConvolutionUnit(inputs, widths[0], kernel, seed=self.rng)

    def resample(self, inputs: int, outputs: int, *, up: bool) -> Layer:
        step = self._in_space(2)
        kernel = Kernel.cube(step, self.dimensions)
        return ConvolutionUnit(inputs, outputs, kernel, stride=step, transposed=up, seed=self.rng)

    def blocks(self, inputs: int, outputs: int) -> list[Layer]:
        widths = pairwise([inputs] + [outputs] * self.block_count)
        return [ResidualBlock(a, b, self.kernel, seed=self.rng) for a, b in widths]

    def encoder(self, widths: Sequence[int]) -> list[Layer]:
        return [
            Sequential(self.resample(a, a, up=False), *self.blocks(a, b))
            for a, b in pairwise(widths)
        ]


class MinkowskiNet(Layer):
    """A classifier: one row of class scores for each sample of the batch that has cells.

    `widths` are the channels at strides 1, 2, 4 and so on. Each stride after the first has
    `blocks` residual blocks, so `(64, 64, 128, 256, 512)` with two blocks is a ResNet-18.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        dimensions: int = 3,
        *,
        widths: Sequence[int] = (16, 32, 48, 64),
        blocks: int = 1,
        kernel: TimeKernel = "hybrid",
        seed: Seed = None,
    ) -> None:
        parts = _Parts(dimensions, blocks, kernel, seed)
        self.body = Sequential(parts.stem(inputs, widths), *parts.encoder(widths))
        pooled = 2 * widths[-1]
        # Maxima are large and all positive: centring them makes training several times quicker.
        self.head = Sequential(BatchNorm(pooled), Linear(pooled, classes, seed=parts.rng))

    def __call__(self, x: SparseTensor) -> SparseTensor:
        x = self.body(x)
        return self.head(concatenate(global_pool(x, "mean"), global_pool(x, "max")))


class MinkowskiUNet(Layer):
    """A segmenter: class scores for each cell of the input, in the input's order.

    The encoder is MinkowskiNet's. The decoder mirrors it with transposed convolutions, and joins
    the encoder's features at each stride.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        dimensions: int = 3,
        *,
        widths: Sequence[int] = (16, 32, 48, 64),
        blocks: int = 1,
        kernel: TimeKernel = "hybrid",
        seed: Seed = None,
    ) -> None:
        parts = _Parts(dimensions, blocks, kernel, seed)
        self.stem = parts.stem(inputs, widths)
        self.down = parts.encoder(widths)
        levels = list(pairwise(reversed(widths)))
        self.up = [parts.resample(coarse, fine, up=True) for coarse, fine in levels]
        self.merge = [Sequential(*parts.blocks(2 * fine, fine)) for _, fine in levels]
        point = Kernel.cube(1, dimensions)
        self.head = Convolution(widths[0], classes, point, bias=True, seed=parts.rng)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        x, skips = self.stem(x), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(concatenate(up(x), skips.pop()))
        return self.head(x)
