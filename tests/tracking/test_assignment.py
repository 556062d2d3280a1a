from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kinesight.tracking.assignment import best_pairs

pytestmark = pytest.mark.kernels


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=6),
        elements=st.integers(-3, 9),
        fill=st.nothing(),
    )
)
def test_no_pairing_gains_more(gains):
    rows, columns = best_pairs(gains)
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert (gains[rows, columns] > 0).all()
    wide = np.maximum(gains if len(gains) <= gains.shape[1] else gains.T, 0)
    choices = permutations(range(wide.shape[1]), len(wide))
    best = max(sum(wide[row, column] for row, column in enumerate(choice)) for choice in choices)
    assert gains[rows, columns].sum() == best
