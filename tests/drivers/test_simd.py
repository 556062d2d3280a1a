"""The vector operations and their bounds checks."""

import numba
import numpy as np
import pytest

from kinesight_drivers import simd


def test_loads_and_stores_are_bounds_checked_to_the_last_lane():
    @numba.njit(boundscheck=True)
    def move(array, source, target):
        simd.store(array, target, simd.load(array, source, 16))

    array = np.arange(32, dtype=np.uint8)
    move(array, 16, 0)
    assert array[:16].tolist() == list(range(16, 32))
    for source, target in ((17, 0), (-1, 0), (0, 17), (0, -1)):
        with pytest.raises(IndexError):
            move(array, source, target)


def test_lanes_saturate_widen_and_reduce():
    @numba.njit
    def mixture(pixels):
        a, b = simd.load(pixels, 0, 16), simd.load(pixels, 16, 16)
        low = simd.saturating_subtract(simd.minimum(a, b), simd.load(pixels, 32, 16))
        wide = simd.convert(low, np.int16) - 100
        sums = simd.add_products(simd.splat(np.int32(0), 8), wide, wide)
        return simd.total(sums) + simd.above(simd.maximum(a, low), b)

    pixels = np.random.default_rng(0).integers(0, 256, 64, np.uint8)
    a, b, c, _ = pixels.reshape(4, 16).astype(int)
    low = np.maximum(np.minimum(a, b) - c, 0)
    expected = ((low - 100) ** 2).sum() + ((np.maximum(a, low) > b) << np.arange(16)).sum()
    assert mixture(pixels) == expected
