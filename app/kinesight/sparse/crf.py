"""The trilateral stationary conditional random field."""

import numpy as np

from kinesight.sparse.backend import backend_of
from kinesight.sparse.kernels import Kernel
from kinesight.sparse.layers import Convolution, Layer
from kinesight.sparse.maps import CoordinateMap
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.voxels import cells_of


class TrilateralCRF(Layer):
    """Makes a segmenter's scores consistent over space, time and colour.

    The field's nodes are the occupied cells of a grid over the input's axes and its first
    `colours` channels: seven dimensions for colour video. The pairwise potential is stationary,
    a learned matrix of class compatibilities for each offset between nodes, so a step of
    mean-field inference is a sparse convolution: `Q = softmax(unary + convolve(Q))`. Gradients
    pass through the steps into `unary`, and both are trained together.

    Still things must keep their coordinates, so frames belong in one world: see `Cloud.moved`.
    """

    def __init__(
        self,
        unary: Layer,
        classes: int,
        dimensions: int = 4,
        *,
        colours: int = 3,
        steps: int = 3,
        space_cell: int = 2,
        colour_cell: float = 0.25,
    ) -> None:
        """`space_cell` is a node's side in voxels; time, the fourth axis, is not coarsened."""
        if steps < 1:
            raise ValueError(f"mean-field inference takes at least one step, not {steps}")
        self.unary, self.colours, self.steps = unary, colours, steps
        self.cell = [
            *(space_cell, space_cell, space_cell, 1)[:dimensions],
            *[colour_cell] * colours,
        ]
        kernel = Kernel.cross(3, dimensions + colours)
        self.pairwise = Convolution(classes, classes, kernel)
        # Training starts from a weak Potts model, in which neighbours favour their own class.
        self.pairwise.weight[:] = np.eye(classes) / len(kernel)

    def __call__(self, x: SparseTensor) -> SparseTensor:
        unary, backend = self.unary(x), backend_of(x.features)
        if not unary.shares_cells(x) or x.channels < self.colours:
            raise ValueError(f"the CRF needs scores and {self.colours} colours for each input cell")
        colours = backend.to_numpy(x.features)[:, : self.colours]
        places = np.hstack([x.coordinates[:, 1:], colours])
        nodes, node_of = CoordinateMap.of_distinct(cells_of(places, self.cell, x.coordinates[:, 0]))
        scores = unary.features
        for _ in range(self.steps):
            beliefs = backend.reduce(backend.softmax(scores), None, node_of, len(nodes), "mean")
            messages = self.pairwise(SparseTensor(beliefs, nodes)).features
            scores = unary.features + backend.take(messages, node_of)
        return unary.with_features(scores)
