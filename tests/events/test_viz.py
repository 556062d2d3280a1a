import numpy as np
import pytest

from kinesight.events.viz import (
    filter_outliers,
    viz_diff,
    viz_event_cube_rgb,
    viz_histo,
    viz_timesurface,
)


def test_polarities_cancel_and_more_events_are_brighter():
    counts = np.array([[[0, 3, 0, 0, 4]], [[0, 3, 1, 4, 0]]], np.uint8)
    picture = viz_histo(counts)
    assert (picture == viz_diff(counts[1].astype(int) - counts[0])).all()
    assert (picture == viz_diff(counts)).all()
    nothing, cancelled, few, many, off = picture[0].astype(int)
    assert (nothing == cancelled).all()
    assert nothing.sum() < few.sum() < many.sum()
    assert off[2] > off[0] + 100


def test_micro_bins_of_on_events_are_red_green_and_blue():
    cube = np.zeros((6, 1, 4), np.float32)
    cube[[1, 3, 5, 0], 0, [0, 1, 2, 3]] = 1
    assert viz_event_cube_rgb(cube)[0].tolist() == [
        [255, 0, 0],
        [0, 255, 0],
        [0, 0, 255],
        [0, 0, 0],
    ]


def test_a_time_surface_brightens_with_time():
    green = viz_timesurface(np.array([[[0, 10, 0]], [[0, 0, 20]]]))[0, :, 1].astype(int)
    assert (np.diff(green) > 0).all()


@pytest.mark.parametrize("view", [viz_histo, viz_diff, viz_timesurface, viz_event_cube_rgb])
def test_views_draw_silence_and_refuse_a_whole_tensor(view):
    picture = view(np.zeros((2, 4, 5)))
    assert (picture.shape, picture.dtype) == ((4, 5, 3), np.uint8)
    assert (picture == picture[0, 0]).all()
    with pytest.raises(ValueError, match="one time bin"):
        view(np.zeros((3, 2, 4, 5)))


def test_filter_outliers_clips_a_copy():
    values = np.r_[np.zeros(99), 100.0]
    assert filter_outliers(values, 2)[-2:] == pytest.approx([0, 1 + 2 * values.std()])
    assert values[-1] == 100
