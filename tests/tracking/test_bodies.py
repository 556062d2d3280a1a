import numpy as np
import pytest

from kinesight.tracking import body_boxes
from tests.tracking.scene import Figure

pytestmark = pytest.mark.kernels
WHOLE = [164, 200, 72, 200]


def standing():
    return np.column_stack([Figure(200, y=300, stature=200).keypoints, np.full(17, 0.9)])


def test_a_box_reaches_from_crown_to_sole():
    assert body_boxes([standing()])[0] == pytest.approx(WHOLE, abs=3)


@pytest.mark.parametrize("first_hidden", [13, 11, 7])
def test_hidden_parts_are_inside_the_box(first_hidden):
    keypoints = standing()
    keypoints[first_hidden:] = 200, 260, 0.01
    assert body_boxes([keypoints])[0] == pytest.approx(WHOLE, abs=15)


def test_a_neighbours_keypoints_do_not_widen_it():
    keypoints = standing()
    keypoints[[1, 3, 7, 9], 0] += 150
    assert body_boxes([keypoints])[0] == pytest.approx(WHOLE, abs=6)


def test_it_holds_a_raised_arm_a_sitter_and_someone_lying():
    waving, sitting, lying = standing(), standing(), standing()[:, [1, 0, 2]]
    waving[[7, 9], :2] = [240, 215], [245, 180]
    sitting[13:, :2] = [[245, 300], [240, 302], [245, 345], [240, 345]]
    for keypoints, box in zip(
        [waving, sitting, lying], body_boxes([waving, sitting, lying]), strict=True
    ):
        assert (keypoints[:, :2] > box[:2]).all()
        assert (keypoints[:, :2] < box[:2] + box[2:]).all()
        assert (box[2:] < np.ptp(keypoints[:, :2], axis=0) + 45).all()


def test_shapes():
    assert body_boxes(np.zeros((0, 17, 3))).shape == (0, 4)
    assert np.isfinite(body_boxes(np.zeros((1, 17, 3)))).all()
    with pytest.raises(ValueError, match=r"\[n, 17, 3\].*not \[17, 3\]"):
        body_boxes(standing())
