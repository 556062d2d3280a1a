"""TrackKLT: results, borders, outputs and the quality options."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.frontend import Pyramid, grider_fast, track_klt
from tests.drivers.frontend import reference
from tests.frontend import scenes
from tests.frontend.scenes import shifted, texture

pytestmark = pytest.mark.kernels

IMAGE = texture()
MOVED = shifted(IMAGE, 2.4, -1.3)
GRID = np.mgrid[24:140:22, 24:100:18].reshape(2, -1).T.astype(np.int32)


def track(driver, previous, current, seeds=GRID, **options):
    """The outputs for one pair, without the axes of length one."""
    inputs = previous[None], current[None], np.int32(seeds)[None]
    points, *others = track_klt(*inputs, driver=driver, **options)
    return points[0], *(each.ravel() for each in others)


@given(st.integers(1, 70), st.integers(1, 40))
def test_pyramid_levels_equal_the_reference(width, height):
    image = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    pyramid = Pyramid(image, 4)
    for level in range(5):
        np.testing.assert_array_equal(pyramid.level(level), image)
        image = reference.halve(image)


@given(st.integers(33, 90), st.integers(33, 70), st.integers(2, 15), st.integers(0, 3))
def test_points_equal_the_reference_up_to_the_corners(
    driver, pytestconfig, width, height, win_half, max_level
):
    previous = texture(width, height, seed=width)
    current = shifted(previous, 0.7, -0.4)
    seeds = np.array([(0, height - 1), (width - 1, 0), (1, 2), (width // 2, height // 2), (20, 9)])
    options = {"win_half": win_half, "max_level": max_level}
    points, status = track(driver, previous, current, seeds, **options)
    for seed, point, is_valid in zip(seeds, points, status, strict=True):
        expected, settled = reference.klt(previous, current, seed, **options)
        if expected is None:
            assert not is_valid
        elif settled:  # otherwise the iteration is chaotic, and rounding decides
            assert np.linalg.norm(point - expected) <= 0.15
            assert is_valid == (0 <= point[0] <= width - 1 and 0 <= point[1] <= height - 1)
            if pytestconfig.getoption("--frontend") != "ev74":
                if is_valid:
                    expected = reference.refined(previous, current, seed, expected, win_half)
                np.testing.assert_allclose(point, expected, atol=1e-3)


@given(st.integers(7, 40), st.integers(7, 40), st.integers(1, 15), st.integers(0, 4))
def test_unrelated_noise_gives_finite_points_and_valid_ones_inside(
    driver, width, height, win_half, max_level
):
    previous, current = np.random.default_rng(width).integers(0, 256, (2, height, width), np.uint8)
    seeds = np.mgrid[-1 : width + 1, -1 : height + 1 : 3].reshape(2, -1).T
    options = {"win_half": win_half, "max_level": max_level, "publish_error": True}
    # A faint template against a strong image takes steps far beyond the border.
    points, status, error = track(driver, previous // 128, current, seeds, **options)
    assert np.isfinite(points).all()
    assert ((points >= 0) & (points <= (width - 1, height - 1)))[status == 1].all()
    assert (error[status == 1] <= 255).all()


def test_borders_are_replicated(driver):
    seeds = np.array([(0, 5), (3, 119), (150, 4), (152, 115)])
    near_edge, _ = track(driver, IMAGE, MOVED, seeds, max_level=0)
    padded = [np.pad(each, 60, "edge") for each in (IMAGE, MOVED)]
    far_from_edge, _ = track(driver, *padded, seeds + 60, max_level=0)
    np.testing.assert_allclose(near_edge, far_from_edge - 60, atol=1e-3)


def test_motion_is_not_clamped_to_a_search_box(driver):
    y, x = np.mgrid[:100, :100]
    blob = (250 * np.exp(-((x - 40) ** 2 + (y - 50) ** 2) / 200)).astype(np.uint8)
    points, status = track(driver, blob, shifted(blob, 9, -7), [(40, 50)], max_level=0)
    assert status.all()
    np.testing.assert_allclose(points, [(49, 43)], atol=0.15)


def test_the_pyramid_reaches_far(driver):
    image = texture(320, 240)
    points, status = track(driver, image, shifted(image, 27, -19), GRID + 60)
    assert status.all()
    np.testing.assert_allclose(points, GRID + np.array([87, 41]), atol=0.15)


def test_invalid_seeds_keep_their_coordinates_and_the_origin_is_valid(driver):
    seeds = [(0, 0), (159, 119), (-1, -1), (160, 5), (5, 120), (-(2**31), 2**31 - 1)]
    points, status, error = track(driver, IMAGE, IMAGE, seeds, publish_error=True)
    np.testing.assert_array_equal(points, np.float32(seeds))
    assert status.tolist() == [1, 1, 0, 0, 0, 0]
    assert error.tolist() == [0, 0, *[np.inf] * 4]


def test_a_point_that_leaves_keeps_its_coordinates_with_status_0(driver):
    points, status = track(driver, IMAGE, shifted(IMAGE, 0, -3), [(80, 1)])
    assert status.tolist() == [0]
    assert -4 < points[0, 1] < 0


@pytest.mark.parametrize("row", [np.full(160, 77), np.arange(160)], ids=["flat", "ramp"])
def test_without_texture_both_ways_points_are_lost(driver, row):
    image = np.tile(row.astype(np.uint8), (120, 1))
    points, status, error = track(driver, image, image, publish_error=True)
    np.testing.assert_array_equal(points, GRID)
    assert not status.any()
    assert np.isposinf(error).all()


@pytest.mark.parametrize("detect", [0, 1, 5])
@pytest.mark.parametrize("publish", [False, True])
def test_outputs_are_appended_in_order(driver, detect, publish):
    inputs = np.stack([IMAGE, MOVED]), np.stack([MOVED, IMAGE]), np.stack([GRID, GRID])
    selection = {"max_features": 20, "grid_x": 2, "grid_y": 3, "min_px_dist": 4, "driver": driver}
    outputs = track_klt(
        *inputs, detect_new_features=detect, publish_error=publish, fast_threshold=12, **selection
    )
    each = (2, len(GRID))
    assert [(output.dtype, output.shape) for output in outputs] == [
        (np.float32, (*each, 2)),
        (np.int32, (*each, 1)),
        *[(np.int32, (2, 61))] * bool(detect),
        *[(np.float32, (*each, 1))] * publish,
    ]
    np.testing.assert_allclose(outputs[0][0], GRID + np.array([2.4, -1.3]), atol=0.15)
    np.testing.assert_allclose(outputs[0][1], GRID - np.array([2.4, -1.3]), atol=0.15)
    if detect:
        np.testing.assert_array_equal(outputs[2], grider_fast(inputs[1], threshold=12, **selection))


@pytest.mark.parametrize("win_half", [1, 7, 8, 15])
def test_error_is_the_residual_at_the_returned_point(driver, win_half):
    points, status, error = track(driver, IMAGE, MOVED, win_half=win_half, publish_error=True)
    assert status.sum() > 20
    for i in np.flatnonzero(status):
        expected = reference.residual(IMAGE, MOVED, GRID[i], points[i], win_half)
        assert error[i] == pytest.approx(expected, abs=1e-3)


def test_error_threshold_passes_equality_and_needs_no_publishing(driver):
    points, _, error = track(driver, IMAGE, MOVED, publish_error=True)
    limit = np.sort(error)[len(error) // 2]
    filtered, status = track(driver, IMAGE, MOVED, error_threshold=limit)
    np.testing.assert_array_equal(status, error <= limit)
    np.testing.assert_array_equal(filtered, points)
    assert track(driver, IMAGE, IMAGE, error_threshold=0)[1].all()
    assert not track(driver, IMAGE, MOVED, error_threshold=0)[1].any()


def test_min_eig_threshold_is_normalised_by_area_and_255_squared(driver):
    measures = np.array([reference.texture(IMAGE, seed, 10) for seed in GRID])
    limit = np.median(measures)
    _, status = track(driver, IMAGE, MOVED, min_eig_threshold=limit)
    np.testing.assert_array_equal(status, measures >= limit)


def test_running_out_of_iterations_fails_only_when_convergence_is_required(driver):
    hurried = {"max_iters": 1, "max_level": 0}
    assert track(driver, IMAGE, MOVED, **hurried)[1].all()
    assert not track(driver, IMAGE, MOVED, require_convergence=True, **hurried)[1].any()
    assert track(driver, IMAGE, IMAGE, require_convergence=True, **hurried)[1].all()
    assert track(driver, IMAGE, MOVED, require_convergence=True)[1].all()


def test_inputs_may_be_views_of_one_buffer_and_nothing_is_remembered(driver):
    frames = np.stack([IMAGE, MOVED], axis=-1)
    seeds = np.asfortranarray(GRID)
    first = track(driver, frames[..., 0], frames[..., 1], seeds)
    np.testing.assert_equal(first, track(driver, IMAGE, MOVED))
    frames[..., 0] = MOVED
    np.testing.assert_array_equal(track(driver, frames[..., 0], frames[..., 1], seeds)[0], GRID)
    np.testing.assert_equal(first, track(driver, IMAGE, MOVED))


@pytest.mark.parametrize("scene", scenes.FLOW_SCENES)
def test_as_accurate_as_opencv_on_true_flow(driver, data, scene):
    first, second, flow = scenes.flow_pair(data, scene)
    seeds, truth = scenes.known_seeds(cv2.goodFeaturesToTrack(first, 500, 0.01, 7)[:, 0], flow)
    ours = scenes.miss_px(*track(driver, first, second, seeds), truth)
    theirs = scenes.miss_px(*scenes.opencv_flow(first, second, np.float32(seeds))[:2], truth)
    assert np.median(ours) <= 1.05 * np.median(theirs)
    assert np.mean(ours < 1) >= np.mean(theirs < 1) - 0.01
