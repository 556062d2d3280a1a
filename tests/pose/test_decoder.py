import numpy as np
import pytest

from kinesight.pose import decode_poses
from kinesight.pose.voting import vote_poses
from kinesight.settings import PoseSettings
from kinesight_drivers.inference.network import Tensor
from tests.pose.reference import (
    FIGURE,
    agreement_with_coral,
    decode_slowly,
    dequantised,
    draw_outputs,
)

pytestmark = pytest.mark.kernels


def random_outputs(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    spreads = {17: 2, 34: 4, 64: 25}
    return [random.normal(0, spread, (rows, columns, count)) for count, spread in spreads.items()]


def vote(*outputs):
    settings = PoseSettings(max_poses=10**9)
    return vote_poses(list(map(Tensor, outputs)), 16, settings).best(settings.max_poses, 0.3)


def in_order(poses):
    return poses.keypoints[np.lexsort(np.rint(poses.keypoints[:, 0].T / 8))]


@pytest.mark.parametrize(
    ("rows", "columns", "max_poses", "threshold", "radius", "steps"),
    [(5, 7, 8, 0.2, 10, 2), (1, 6, 4, 0.1, 3, 0), (4, 1, 99, 0.3, 20, 1), (1, 1, 3, 0.0, 1, 5)],
)
def test_it_equals_the_obvious_decoder(rows, columns, max_poses, threshold, radius, steps):
    outputs = random_outputs(rows, columns)
    expected = decode_slowly(*outputs, max_poses, threshold, radius, steps)
    poses = decode_poses(
        *outputs,
        max_poses=max_poses,
        score_threshold=threshold,
        nms_radius=radius,
        refine_steps=steps,
    )
    assert len(poses) == len(expected) > 0
    assert poses.scores == pytest.approx([score for score, _ in expected], abs=1e-3)
    found = np.dstack([poses.keypoints, poses.keypoint_scores])
    assert found == pytest.approx(np.array([pose for _, pose in expected]), abs=0.01)


@pytest.mark.parametrize("convert", [list, dequantised])
def test_it_equals_corals_decoder(data, convert):
    def decode(outputs, **options):
        return decode_poses(*convert(outputs), **options)

    assert agreement_with_coral(data, decode) == (495, 495)


def test_there_is_no_cap_on_people():
    places = [(50 + 85 * column, 110 + 230 * row) for row in range(6) for column in range(20)]
    people = np.array([FIGURE + place for place in places])
    outputs = draw_outputs(people, 88, 110)
    assert in_order(decode_poses(*outputs, max_poses=None)) == pytest.approx(people, abs=0.5)
    assert len(decode_poses(*outputs)) == 10
    voted = vote(*outputs)
    assert in_order(voted) == pytest.approx(people, abs=0.5)


def test_values_that_are_not_numbers_stay_inside_the_grid():
    outputs = random_outputs(6, 5)
    for each in outputs:
        each.ravel()[5::89], each.ravel()[9::83] = np.inf, -1e30
    for offsets in outputs[1:]:
        offsets.ravel()[::97] = np.nan
    for steps in (0, 3):
        poses = decode_poses(*outputs, score_threshold=0, refine_steps=steps)
        assert ((poses.keypoints >= 0) & (poses.keypoints <= (64, 80))).all()
        assert np.isfinite(poses.scores).all()


def test_infinite_logits_mask_cells_and_lose_nobody():
    people = np.array([FIGURE + place for place in ((150, 200), (450, 200))])
    heatmaps, short, mid = draw_outputs(people)
    heatmaps[:, :, 16] = heatmaps[:, 20:] = -np.inf
    poses = decode_poses(heatmaps, short, mid)
    assert poses.keypoints == pytest.approx(people[:1], abs=0.5)
    assert poses.keypoint_scores[0, 16] == pytest.approx(0)


def test_nobody_and_other_layouts():
    outputs = random_outputs(4, 5)
    nobody = decode_poses(*outputs, score_threshold=1)
    assert (nobody.keypoints.shape, nobody.keypoint_scores.shape) == ((0, 17, 2), (0, 17))
    batched = [np.asfortranarray(each)[None] for each in outputs]
    poses = decode_poses(*outputs)
    assert np.array_equal(decode_poses(*batched).keypoints, poses.keypoints)
    halved = decode_poses(outputs[0], outputs[1] / 2, outputs[2] / 2, stride=8, nms_radius=5)
    assert halved.keypoints == pytest.approx(poses.keypoints / 2)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"heatmaps": np.zeros((4, 5, 16))}, r"heatmaps must be \[h, w, 17\]"),
        ({"mid_offsets": np.zeros((5, 4, 64))}, "share one grid"),
        ({"heatmaps": np.zeros((4, 5, 17), np.uint8)}, "pass floats, or Tensor"),
        ({"score_threshold": 20}, "from 0 to 1"),
        ({"nms_radius": float("nan")}, "nms_radius"),
        ({"heatmaps": np.full((4, 5, 17), np.nan)}, "NaN"),
        ({"refine_steps": 10**12}, "refine_steps"),
        ({"stride": np.inf}, "stride"),
        ({"max_poses": -1}, "max_poses"),
    ],
)
def test_bad_arguments(change, words):
    good = dict(
        zip(("heatmaps", "short_offsets", "mid_offsets"), random_outputs(4, 5), strict=True)
    )
    with pytest.raises(ValueError, match=words):
        decode_poses(**good | change)


def test_votes_average_out_noise_and_rank_the_clear_person_first():
    people = np.array([FIGURE + place for place in ((150, 200), (450, 200))])
    heatmaps, short, mid = draw_outputs(people)
    short += (
        np.random.default_rng(0).normal(0, 1, short.shape) * np.repeat([5, 2], [20, 21])[:, None]
    )
    voted = vote(heatmaps, short, mid)
    assert len(voted) == 2
    walked = in_order(decode_poses(heatmaps, short, mid))
    assert np.abs(voted.keypoints - people[::-1]).mean() < 0.7 * np.abs(walked - people).mean()
