"""The feature tracker."""

import copy

import cv2
import numpy as np
import pytest

from kinesight.frontend import FeatureTracker
from kinesight.settings import FeatureSettings
from tests.frontend.scenes import shifted, texture, warped

pytestmark = pytest.mark.kernels

WORLD = texture(480, 240)


def test_ids_ages_and_trails_follow_a_slow_drift():
    tracker = FeatureTracker(feature_trail=5)
    start = tracker(WORLD)
    untouched = copy.deepcopy(start)
    assert tracker.motion is None
    for step in range(1, 21):
        tracks = tracker(shifted(WORLD, 0.3 * step, -0.2 * step))
    kept = np.isin(start.ids, tracks.ids)
    count = kept.sum()
    assert count > 0.9 * len(start.ids) > 150
    assert tracks.ids[:count].tolist() == start.ids[kept].tolist()
    assert (tracks.ages[:count] == 20).all()
    assert (tracks.ages[count:] < 20).all()
    expected = start.points[kept, None] + np.arange(16, 21)[:, None] * (0.3, -0.2)
    assert np.median(np.abs(tracks.trails[:count] - expected)) < 0.1
    np.testing.assert_allclose(tracker.motion.shift_px, (0.3, -0.2), atol=0.05)
    np.testing.assert_array_equal(start.trails, untouched.trails)


def test_a_pan_refills_what_comes_into_view_at_a_distance_from_old_tracks():
    tracker = FeatureTracker(max_features=100)
    for left in range(0, 241, 8):
        tracks = tracker(WORLD[:, left : left + 240])
        assert 70 < len(tracks.ids) <= 100
        assert (np.diff(tracks.ids) > 0).all()
        gaps = np.linalg.norm(tracks.points[tracks.ages == 0, None] - tracks.points, axis=2)
        assert (np.sort(gaps, axis=1)[:, 1] > 9.2).all()
    assert np.histogram2d(*tracks.points.T, 3, [(0, 240)] * 2)[0].min() >= 3


def test_rotation_and_zoom_are_measured():
    tracker = FeatureTracker()
    tracker(WORLD)
    tracker(warped(WORLD, cv2.getRotationMatrix2D((240, 120), -1.5, 1.02)))
    assert tracker.motion.rotation_deg == pytest.approx(1.5, abs=0.03)
    assert tracker.motion.scale == pytest.approx(1.02, abs=1e-3)


def test_a_cut_ends_the_tracks_and_no_id_returns():
    tracker = FeatureTracker()
    before = tracker(WORLD)
    after = tracker(texture(480, 240, seed=1))
    assert tracker.motion is None
    assert after.ids.min() > before.ids.max()
    assert len(tracker(np.zeros_like(WORLD)).ids) == 0
    assert tracker(WORLD[:100]).ids.min() > after.ids.max()


def test_lowering_the_limit_keeps_the_oldest():
    tracker = FeatureTracker()
    first = tracker(WORLD)
    assert tracker(WORLD, FeatureSettings(max_features=7)).ids.tolist() == first.ids[:7].tolist()


@pytest.mark.parametrize("size", [(1, 1), (7, 7), (9, 300), (5000, 20)])
@pytest.mark.parametrize("max_features", [1, 20_000])
def test_extreme_sizes(size, max_features):
    tracker = FeatureTracker(max_features=max_features)
    first, second = tracker(texture(*size)), tracker(texture(*size))
    assert len(first.ids) <= len(second.ids) <= max_features
