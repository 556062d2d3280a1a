"""Point flow, camera motion and matching."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.frontend import (
    PointFlow,
    camera_motion,
    match_descriptors,
    track_descriptor,
    unpack_features,
)
from tests.frontend.scenes import shifted, texture

pytestmark = pytest.mark.kernels

IMAGE = texture(320, 240)
POINTS = np.random.default_rng(0).uniform(40, 180, (100, 2))


def follow(after, points=POINTS, guess=None, **options):
    flow = PointFlow(**options)
    return flow.track(flow.prepare(IMAGE), flow.prepare(after), points, guess)


def test_fractions_of_a_pixel_are_carried():
    moved, ok = follow(shifted(IMAGE, 3.25, -1.5))
    assert ok.all()
    np.testing.assert_allclose(moved - POINTS, np.tile((3.25, -1.5), (100, 1)), atol=0.12)


def test_refining_brings_points_closer_by_at_most_a_tenth_of_a_pixel():
    after, truth = shifted(IMAGE, 3.25, -1.7), POINTS + np.array([3.25, -1.7])
    plain, refined = (follow(after, refine=refine)[0] for refine in (False, True))
    assert np.linalg.norm(refined - plain, axis=1).max() <= 0.1001
    misses = [np.median(np.linalg.norm(each - truth, axis=1)) for each in (plain, refined)]
    assert misses[1] < 0.8 * misses[0]


def test_tracking_back_rejects_points_with_nothing_to_match():
    other = texture(320, 240, seed=1)
    assert follow(other, max_return_px=None)[1].mean() > 0.5
    assert follow(other)[1].mean() < 0.15


def test_a_guess_reaches_where_the_pyramid_does_not():
    after = shifted(IMAGE, 90, 0)
    moved, ok = follow(after, guess=POINTS + np.array([88, 1]), max_level=1)
    assert ok.mean() > 0.95
    np.testing.assert_allclose(moved[ok], POINTS[ok] + (90, 0), atol=0.1)


def test_wild_points_and_guesses_are_lost_not_fatal():
    points = [(np.nan, 5), (np.inf, 5), (-0.6, 5), (5, 239.5), (1e30, 0), (50, 50), (60, 60)]
    guess = [(0, 0)] * 5 + [(3e38, -3e38), (np.nan, np.inf)]
    assert follow(IMAGE, points, guess)[1].tolist() == [False] * 6 + [True]
    assert follow(IMAGE, [])[0].shape == (0, 2)


def test_a_prepared_frame_outlives_its_buffer():
    flow, buffer = PointFlow(), IMAGE.copy()
    prepared = flow.prepare(buffer)
    buffer[:] = 0
    np.testing.assert_array_equal(prepared.image, IMAGE)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (6, 50), (4608, 40)])
def test_frames_of_sizes_that_the_nodes_refuse(width, height):
    flow = PointFlow()
    frame = flow.prepare(texture(width, height))
    corners = flow.corners(frame)
    assert (corners[:, 0].max(initial=0) > 4096) == (width > 4096)
    assert flow.track(frame, frame, corners)[1].all()


def test_mistakes_are_named():
    flow = PointFlow()
    with pytest.raises(ValueError, match="grey frame"):
        flow.prepare(np.zeros((9, 9, 3), np.uint8))
    with pytest.raises(ValueError, match="one size"):
        follow(IMAGE[1:])
    with pytest.raises(ValueError, match=r"\[100, 2\]"):
        follow(IMAGE, guess=POINTS[1:])
    with pytest.raises(ValueError, match="win_half"):
        PointFlow(win_half=16)


@given(st.floats(-20, 20), st.floats(0.8, 1.25), st.integers(0, 65))
def test_camera_motion_ignores_outliers(degrees, scale, outliers):
    rng = np.random.default_rng(outliers)
    matrix = cv2.getRotationMatrix2D((100, 80), -degrees, scale)
    truth = POINTS @ matrix[:, :2].T + matrix[:, 2]
    after = truth + rng.normal(0, 0.1, truth.shape)
    after[:outliers] += rng.uniform(5, 40, (outliers, 2))
    after[-1] = np.nan
    motion = camera_motion(POINTS, after)
    assert np.flatnonzero(motion.inliers).tolist() == list(range(outliers, 99))
    assert motion.rotation_deg == pytest.approx(degrees, abs=0.1)
    assert motion.scale == pytest.approx(scale, abs=2e-3)
    np.testing.assert_allclose(motion.apply(POINTS), truth, atol=0.15)


def test_camera_motion_follows_the_larger_of_two_groups():
    after = POINTS + np.where(np.arange(100)[:, None] < 40, (9, 0), (-2, 1))
    np.testing.assert_allclose(camera_motion(POINTS, after).shift_px, (-2, 1), atol=1e-3)


def test_no_camera_motion_without_agreement():
    assert camera_motion(POINTS[:5], POINTS[:5]) is None
    assert camera_motion(POINTS, POINTS[::-1]) is None
    assert camera_motion(np.ones((20, 2)), np.ones((20, 2))) is None
    assert camera_motion([], []) is None


@given(st.integers(0, 20), st.integers(0, 20), st.sampled_from([None, 0.9, 1]), st.booleans())
def test_matches_equal_a_plain_search(n, m, ratio, mutual):
    rng = np.random.default_rng(n * 21 + m)
    first, second = (-rng.integers(0, 4, (count, 8), np.int32) for count in (n, m))
    table = np.unpackbits((first[:, None] ^ second).view(np.uint8), axis=2).sum(axis=2)
    expected = []
    for i, row in enumerate(table if m else []):
        j, ranked = row.argmin(), np.sort(row)
        is_clear = ratio is None or m == 1 or ranked[0] < ratio * ranked[1]
        if row[j] <= 70 and is_clear and (not mutual or table[:, j].argmin() == i):
            expected.append([i, j, row[j]])
    matches = match_descriptors(first, second, max_distance=70, ratio=ratio, mutual=mutual)
    assert np.column_stack(matches).tolist() == expected


def test_matching_finds_a_jump_too_far_to_track():
    packed, descriptors = track_descriptor(
        np.stack([IMAGE, shifted(IMAGE, 120, -30)]), threshold=15
    )
    a, b = unpack_features(packed)
    pairs, _ = match_descriptors(descriptors[0, : len(a)], descriptors[1, : len(b)])
    motion = camera_motion(a[pairs[:, 0], :2], b[pairs[:, 1], :2])
    np.testing.assert_allclose(motion.shift_px, (120, -30), atol=0.3)
    with pytest.raises(ValueError, match="one batch item"):
        match_descriptors(descriptors, descriptors)


def test_frames_that_were_not_prepared_are_named():
    with pytest.raises(ValueError, match="prepare"):
        PointFlow().track(IMAGE, IMAGE, POINTS)
