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

    def __init__(self, dimensions: int, kernel: TimeKernel, seed: Seed) -> None:
        if dimensions not in (2, 3, 4):
            raise ValueError(f"these networks have 2, 3 or 4 dimensions, not {dimensions}")
        if kernel not in ("hybrid", "tesseract"):
            raise ValueError(f"kernel must be 'hybrid' or 'tesseract', not {kernel!r}")
        self.dimensions = dimensions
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

    def blocks(self, inputs: int, outputs: int, count: int) -> list[Layer]:
        widths = pairwise([inputs] + [outputs] * count)
        return [ResidualBlock(a, b, self.kernel, seed=self.rng) for a, b in widths]

    def encoder(self, widths: Sequence[int], counts: Sequence[int]) -> list[Layer]:
        return [
            Sequential(self.resample(a, a, up=False), *self.blocks(a, b, count))
            for (a, b), count in zip(pairwise(widths), counts, strict=True)
        ]


def blocks_by_stage(blocks: int | Sequence[int], stages: int) -> list[int]:
    counts = np.ravel(blocks).tolist()
    if len(counts) not in (1, stages):
        raise ValueError(
            f"blocks must be one number, or one for each of {stages} stages, not {counts}"
        )
    if min(counts, default=1) < 1:
        raise ValueError(f"each stage needs at least one block, not {counts}")
    return list(counts * (stages // max(len(counts), 1)))


class MinkowskiNet(Layer):
    """A classifier: one row of class scores for each sample of the batch that has cells.

    `widths` are the channels at strides 1, 2, 4 and so on. Each stride after the first is a
    stage of residual `blocks`: one number for all, or one for each. So `(64, 64, 128, 256, 512)`
    is a ResNet-18 with two blocks, and a ResNet-34 with `(3, 4, 6, 3)`.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        dimensions: int = 3,
        *,
        widths: Sequence[int] = (16, 32, 48, 64),
        blocks: int | Sequence[int] = 1,
        kernel: TimeKernel = "hybrid",
        seed: Seed = None,
    ) -> None:
        parts = _Parts(dimensions, kernel, seed)
        stem = parts.stem(inputs, widths)
        self.body = Sequential(
            stem, *parts.encoder(widths, blocks_by_stage(blocks, len(widths) - 1))
        )
        pooled = 2 * widths[-1]
        # Maxima are large and all positive: centring them makes training several times quicker.
        self.head = Sequential(BatchNorm(pooled), Linear(pooled, classes, seed=parts.rng))

    def __call__(self, x: SparseTensor) -> SparseTensor:
        x = self.body(x)
        return self.head(concatenate(global_pool(x, "mean"), global_pool(x, "max")))


class MinkowskiUNet(Layer):
    """A segmenter: class scores for each cell of the input, in the input's order.

    The encoder is MinkowskiNet's. The decoder mirrors it with transposed convolutions, and joins
    the encoder's features at each stride. `blocks` is one number, or one for each stage of the
    encoder and then of the decoder. `decoder_widths` run from coarse to fine.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        dimensions: int = 3,
        *,
        widths: Sequence[int] = (16, 32, 48, 64),
        blocks: int | Sequence[int] = 1,
        decoder_widths: Sequence[int] | None = None,
        kernel: TimeKernel = "hybrid",
        seed: Seed = None,
    ) -> None:
        parts = _Parts(dimensions, kernel, seed)
        self.stem = parts.stem(inputs, widths)
        skips, depth = widths[-2::-1], len(widths) - 1
        fine = skips if decoder_widths is None else decoder_widths
        if len(fine) != depth:
            raise ValueError(f"decoder_widths must be {depth} channel counts, not {list(fine)}")
        counts = blocks_by_stage(blocks, 2 * depth)
        self.down = parts.encoder(widths, counts[:depth])
        self.up = [parts.resample(a, b, up=True) for a, b in pairwise([widths[-1], *fine])]
        self.merge = [
            Sequential(*parts.blocks(width + skip, width, count))
            for width, skip, count in zip(fine, skips, counts[depth:], strict=True)
        ]
        point = Kernel.cube(1, dimensions)
        self.head = Convolution(fine[-1], classes, point, bias=True, seed=parts.rng)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        x, skips = self.stem(x), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(concatenate(up(x), skips.pop()))
        return self.head(x)
