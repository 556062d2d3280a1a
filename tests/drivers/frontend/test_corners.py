"""FeatureHistogram, GriderFast and TrackDescriptor, bit for bit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.frontend import feature_histogram, grider_fast, track_descriptor, unpack_features
from tests.drivers.frontend import reference
from tests.frontend.scenes import flow_pair, texture

pytestmark = pytest.mark.kernels


@st.composite
def images(draw, least):
    """Noise of few levels is full of ties, and of one level is flat."""
    shape = [draw(st.integers(1, 2)), *(draw(st.integers(least, least + n)) for n in (25, 70))]
    levels = draw(st.sampled_from([256, 2, 3, 5, 1]))
    noise = np.random.default_rng(draw(st.integers(0, 999))).integers(0, levels, shape)
    return (noise * (255 // max(levels - 1, 1))).astype(np.uint8)


SELECTIONS = st.fixed_dictionaries(
    {
        "threshold": st.sampled_from([30, 0, 63, 127, 254, 255]),
        "max_features": st.sampled_from([500, 1, 2, 7, 40]),
        "grid_x": st.sampled_from([1, 2, 3, 8, 200]),
        "grid_y": st.integers(1, 7),
        "min_px_dist": st.sampled_from([0, 1, 2, 4, 5, 10, 2**31 - 1]),
    }
)


def dots(*corners, width=64, height=64):
    """A lone bright pixel is a corner whose score is its brightness."""
    image = np.zeros((1, height, width), np.uint8)
    for x, y, score in corners:
        image[0, y, x] = score
    return image


def found(driver, image, **options):
    return unpack_features(grider_fast(image, driver=driver, **options))[0].tolist()


@given(images(1))
def test_histogram_counts_each_item(driver, batch):
    counts = feature_histogram(batch, driver=driver)
    assert counts.dtype == np.int32
    assert counts.tolist() == [np.bincount(each.ravel(), minlength=256).tolist() for each in batch]


@given(images(7), SELECTIONS)
def test_corners_equal_the_reference(driver, batch, options):
    packed = grider_fast(batch, driver=driver, **options)
    assert (packed.dtype, packed.shape) == (np.int32, (len(batch), 1 + 3 * options["max_features"]))
    for image, corners in zip(batch, unpack_features(packed), strict=True):
        assert corners.tolist() == reference.grider_fast(image, **options)


@given(images(31), SELECTIONS)
def test_descriptors_equal_the_reference(driver, batch, options):
    packed, descriptors = track_descriptor(batch, driver=driver, **options)
    assert descriptors.dtype == np.int32
    assert descriptors.shape == (len(batch), options["max_features"], 8)
    for image, corners, rows in zip(batch, unpack_features(packed), descriptors, strict=True):
        expected = reference.grider_fast(image, border=15, **options)
        assert corners.tolist() == expected
        assert rows[: len(corners)].tolist() == [reference.brief(image, *c[:2]) for c in expected]


@pytest.mark.parametrize("width", [*range(7, 12), *range(36, 41), *range(68, 73)])
def test_every_corner_of_an_image_around_a_whole_number_of_vectors(driver, width):
    image = np.random.default_rng(width).integers(0, 256, (40, width), np.uint8)
    options = {"threshold": 0, "max_features": 999, "grid_x": 1, "grid_y": 1, "min_px_dist": 0}
    assert found(driver, image[None], **options) == reference.grider_fast(image, **options)


def test_the_reference_pattern_starts_as_published():
    assert reference.BRIEF_PATTERN[0].tolist() == [-1, 1, -9, -10]


def test_a_real_frame_with_thousands_of_corners(driver, data):
    image = flow_pair(data, "Grove2")[0]
    assert found(driver, image[None]) == reference.grider_fast(image)


def test_as_many_corners_as_an_image_can_hold(driver):
    image = np.zeros((1, 300, 300), np.uint8)
    image[0, ::4, ::4] = 200
    corners = found(driver, image, max_features=9999, grid_x=1, grid_y=1, min_px_dist=0)
    assert corners == [[x, y, 200] for y in range(4, 297, 4) for x in range(4, 297, 4)]


def test_a_difference_must_exceed_the_threshold(driver):
    assert found(driver, dots((9, 9, 30), (40, 40, 31))) == [[40, 40, 31]]


def test_equal_neighbours_both_survive(driver):
    image = dots((9, 9, 90), (10, 9, 90), (40, 40, 90), (41, 41, 91))
    assert found(driver, image, min_px_dist=0) == [[41, 41, 91], [9, 9, 90], [10, 9, 90]]


def test_first_cells_get_the_spare_slots_and_sparse_cells_lend_none(driver):
    left = [(8, 8, 200), (8, 20, 190), (20, 8, 180)]
    right = [(40, 8, 250), (52, 8, 240)]
    corners = found(driver, dots(*left, *right), max_features=5, grid_x=2, grid_y=2)
    assert corners == [[40, 8, 250], [8, 8, 200], [8, 20, 190]]


def test_distance_holds_across_cells_and_equality_passes(driver):
    image = dots((28, 10, 200), (34, 18, 100))
    assert len(found(driver, image, grid_x=2, grid_y=1, min_px_dist=10)) == 2
    assert found(driver, image, grid_x=2, grid_y=1, min_px_dist=11) == [[28, 10, 200]]


def test_suppression_does_not_refill(driver):
    image = dots((10, 10, 200), (15, 10, 150), (50, 50, 100))
    assert found(driver, image, max_features=2, grid_x=1, grid_y=1) == [[10, 10, 200]]


@pytest.mark.parametrize(("node", "edge"), [(grider_fast, 3), (track_descriptor, 15)])
def test_the_outermost_centres(driver, node, edge):
    far = 63 - edge
    inside = [[edge, edge, 99], [far, edge, 99], [edge, far, 99], [far, far, 99]]
    outside = [[edge - 1, 32, 99], [far + 1, 32, 99], [32, edge - 1, 99], [32, far + 1, 99]]
    result = node(dots(*inside, *outside), driver=driver)
    assert unpack_features(result if node is grider_fast else result[0])[0].tolist() == inside


@pytest.mark.parametrize("node", [feature_histogram, grider_fast, track_descriptor])
def test_views_give_what_their_copies_give(driver, node):
    store = np.stack([texture(seed=seed) for seed in range(4)])
    frozen = np.broadcast_to(store[0], store.shape)
    for view in (store[::2, 5:-5, 3:], store[:, ::-1, ::2], store.transpose(0, 2, 1), frozen):
        np.testing.assert_equal(node(view, driver=driver), node(view.copy(), driver=driver))
