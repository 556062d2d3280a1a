import numpy as np
import pytest

from kinesight.pose import ModelFile, Poses
from kinesight.pose.models.movenet import MoveNet
from kinesight.pose.refiner import refine_poses
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.inference.network import Tensor
from tests.pose.reference import FIGURE

pytestmark = pytest.mark.kernels


def quantised(values, scale, zero_point):
    steps = np.clip(np.rint(values / scale + zero_point), -128, 127)
    return Tensor(steps.astype(np.int8), scale, float(zero_point))


def movenet_seeing(people, strengths):
    """MoveNet's heads for people at known places. It reads where the crop is from its colours."""

    def run(crop):
        # Red and green rise evenly with x and y, so a line through them locates the crop.
        middle = np.arange(48, 144)
        lines = [
            np.polyfit(middle, values, 1) for values in (crop[96, middle, 0], crop[middle, 96, 1])
        ]
        slope, start = np.array(lines).T * SIDE_PX / 255
        in_cells = ((people - start) / slope + 0.5) / 4
        cells = np.stack(np.meshgrid(np.arange(48), np.arange(48)), axis=-1)
        towards = in_cells[:, None, None] - cells[None, :, :, None]
        strength = np.array(strengths)[:, None, None]
        bumps = strength[..., None] * np.exp(-(towards**2).sum(axis=-1) / 4)
        centres = strength * np.exp(-(towards.mean(axis=3) ** 2).sum(axis=-1) / 4)
        offsets = np.take_along_axis(towards, bumps.argmax(0)[None, ..., None], 0)[0]
        rough = np.take_along_axis(towards, centres.argmax(0)[None, ..., None, None], 0)[0]
        weights = 1 / (np.linalg.norm(cells - 24, axis=-1) + 1.8)
        return [
            quantised((centres.max(0) * weights).reshape(-1, 1), 0.002, -128),
            quantised(bumps.max(0), 1 / 256, -128),
            quantised(offsets[..., ::-1].reshape(48, 48, 34), 0.1, 0),
            quantised(rough[..., ::-1].reshape(48, 48, 34), 0.4, 0),
        ]

    return run


SIDE_PX = 1020
RAMP = np.rint(np.indices((SIDE_PX, SIDE_PX))[::-1] * 255 / SIDE_PX)
FRAME = ArrayFrame(np.dstack([*RAMP, RAMP[0]]).astype(np.uint8))


def guess(*people):
    count = len(people)
    return Poses(np.float32(people), np.full((count, 17), 0.8, "f4"), np.full(count, 0.7, "f4"))


def refine(keypoints, movenet, *neighbours):
    model = MoveNet(ModelFile(b"", "tflite", 192, 192))

    def estimate(pose):
        crop = model.prepare(FRAME, pose)
        return model.decode(movenet(crop.picture), crop, pose)

    return refine_poses(guess(keypoints), guess(keypoints, *neighbours), estimate, 10)


@pytest.mark.parametrize(("zoom", "x"), [(1, 500), (3.5, 500), (1, 90)])
def test_rough_keypoints_become_exact(zoom, x):
    truth = FIGURE * zoom + (x, 480)
    rough = truth + np.random.default_rng(0).normal(0, 4 * zoom, truth.shape)
    refined = refine(rough, movenet_seeing(truth[None], [0.9]))
    assert np.abs(refined.keypoints - truth).mean() < 0.3 * np.abs(rough - truth).mean()
    assert refined.scores[0] > 0.7


def test_it_stays_on_its_person_beside_a_clearer_one():
    people = np.array([FIGURE + place for place in ((500, 500), (550, 500))])
    refined = refine(people[0] + 3, movenet_seeing(people, [0.4, 1]))
    assert np.abs(refined.keypoints - people[0]).max() < 5


def test_it_changes_nothing_but_the_score_if_it_sees_only_a_neighbour():
    ours, neighbour = (FIGURE + place for place in ((500, 500), (590, 500)))
    refined = refine(ours, movenet_seeing(neighbour[None], [1]))
    assert refined.keypoints[0] == pytest.approx(ours, abs=1e-3)
    assert refined.scores[0] < 0.7


def test_nor_if_the_neighbour_overlaps():
    ours, neighbour = (FIGURE + place for place in ((500, 500), (520, 500)))
    movenet = movenet_seeing(neighbour[None], [1])
    assert np.abs(refine(ours, movenet).keypoints - ours).max() > 10
    assert np.array_equal(refine(ours, movenet, neighbour).keypoints[0], ours)
