"""The best one-to-one pairing. SciPy has one too, but is slow to import and large on a Pi."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.jit import kernel

Indices = NDArray[np.intp]


def best_pairs(gains: NDArray[np.floating]) -> tuple[Indices, Indices]:
    """Rows and columns of the pairs with the largest total gain, each of them above zero."""
    # A worthless pair costs the same as none, so padding to a square changes nothing.
    costs = np.zeros((max(gains.shape),) * 2)
    costs[: gains.shape[0], : gains.shape[1]] = -np.fmax(gains, 0)
    rows = _cheapest_rows(costs)
    columns = np.flatnonzero(costs[rows, np.arange(len(rows))] < 0)
    return rows[columns], columns


@kernel
def _cheapest_rows(costs: NDArray[np.float64]) -> Indices:
    """The row of each column: the Hungarian method, by one shortest augmenting path a row."""
    size = len(costs)
    row_of = np.full(size + 1, -1, np.intp)  # The extra column is where each path starts.
    came_from = np.zeros(size, np.intp)
    row_price, column_price = np.zeros(size), np.zeros(size + 1)
    for new_row in range(size):
        column = size
        row_of[column] = new_row
        slack = np.full(size, np.inf)
        visited = np.zeros(size + 1, np.bool_)
        while row_of[column] >= 0:
            visited[column] = True
            row, nearest = row_of[column], -1
            for other in range(size):
                if not visited[other]:
                    reduced = costs[row, other] - row_price[row] - column_price[other]
                    if reduced < slack[other]:
                        slack[other], came_from[other] = reduced, column
                    if nearest < 0 or slack[other] < slack[nearest]:
                        nearest = other
            step = slack[nearest]
            for other in range(size + 1):
                if visited[other]:
                    row_price[row_of[other]] += step
                    column_price[other] -= step
                elif other < size:
                    slack[other] -= step
            column = nearest
        while column != size:
            row_of[column] = row_of[came_from[column]]
            column = came_from[column]
    return row_of[:size]
