import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kinesight.sparse import Cloud, Movement, Recording
from kinesight.sparse.inputs.clouds import CloudEncoding, read_extrinsics
from kinesight.sparse.inputs.events import EventEncoding, EventWindow
from kinesight.sparse.inputs.poses import PoseEncoding
from tests.sparse.scenes import act, sweep

pytestmark = pytest.mark.kernels

EVENTS = EventEncoding(kind="events", sensor=(16, 16), columns=8, rows=8, bins=4, bin_us=10_000)
POSES = PoseEncoding(kind="poses", length=8, span_us=350_000, cells_per_body=12, min_score=0.2)


@given(seed=st.integers(0, 999), pieces=st.integers(1, 30), start_us=st.integers(0, 2**50))
def test_an_event_window_counts_the_last_bins_however_the_stream_is_cut(seed, pieces, start_us):
    rng = np.random.default_rng(seed)
    events = sweep("right", rng, rng.integers(1, 200_000), 100, start_us)
    events["t"][1:] -= rng.integers(0, 3000, 99)  # a little out of order, as cameras are
    window = EventWindow(EVENTS, (16, 16))
    for piece in np.array_split(events, pieces):
        window.add(piece)

    bins = (events["t"] - events["t"][0]) // 10_000
    bins += 3 - bins.max()
    expected = np.zeros((2, 8, 8, 4))
    for event, time in zip(events[bins >= 0], bins[bins >= 0], strict=True):
        expected[event["p"], event["x"] // 2, event["y"] // 2, time] += 1
    assert_allclose(window.tensor().dense((8, 8, 4))[0], np.log1p(expected), atol=1e-6)


def test_a_larger_sensor_looks_like_the_one_trained_on():
    events = sweep("left", np.random.default_rng(0))
    wider = np.repeat(events, 2)
    wider["x"] = 2 * wider["x"] + np.arange(len(wider)) % 2
    expected = EVENTS.encode(Recording(events, (16, 16))).dense()
    assert_allclose(EVENTS.encode(Recording(wider, (32, 16))).dense(), expected)
    with pytest.raises(ValueError, match="outside the 16x16 sensor"):
        EVENTS.encode(Recording(wider, (16, 16)))


def test_poses_are_encoded_whatever_their_place_size_and_lost_keypoints():
    t_us = np.arange(8) * 50_000
    keypoints = act("wave", t_us, np.random.default_rng(0))
    keypoints[3, :5, 2] = keypoints[5, :, 2] = 0
    moved = keypoints * [2, 2, 1] + [64, -32, 0]
    moved[3, :5, :2] = np.nan
    a, b = (POSES.encode(Movement(each, t_us)) for each in (keypoints, moved))
    assert_array_equal(a.coordinates, b.coordinates)
    assert_allclose(a.features, b.features, atol=1e-4)
    assert a.features[:, :17].sum() == 7 * 17 - 5
    assert len(POSES.encode(Movement(0 * keypoints, t_us))) == 0


@pytest.mark.parametrize("period_us", [50_000, 25_000, 10_000])
def test_recent_poses_span_the_same_time_at_any_frame_rate(period_us):
    t_us = np.arange(0, 1_000_001, period_us)
    keypoints = np.zeros((len(t_us), 17, 3))
    assert POSES.recent(Movement(keypoints, t_us)).t_us.tolist() == list(
        range(650_000, 1_000_001, 50_000)
    )
    assert POSES.recent(Movement(keypoints[:6], t_us[:6])) is None


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_upright_turns_without_mirroring(up):
    turned = Cloud(np.eye(3)).upright(up).points
    assert turned["xyz".index(up[-1])].tolist() == [0, 0, -1 if "-" in up else 1]
    assert np.linalg.det(turned) == pytest.approx(1)


def test_a_window_of_clouds_has_time_as_its_last_axis():
    encoding = CloudEncoding(kind="clouds", voxel_m=0.5, frames=2, colours=1, height=True)
    cloud = Cloud(np.array([[-0.1, 0.6, 1.2]]), np.array([[255, 255, 255]], np.uint8))
    window = encoding.stack([encoding.voxelise(cloud)] * 2)
    assert window.coordinates.tolist() == [[0, -1, 1, 2, 0], [0, -1, 1, 2, 1]]
    assert_allclose(window.features, [[1, 1, 1.2]] * 2)
    with pytest.raises(ValueError, match="have none"):
        encoding.voxelise(Cloud(cloud.points))


@pytest.mark.parametrize(
    "text",
    [
        "1 0 0 5 0 1 0 6 0 0 1 7",
        "\ufeff# the mounting\r\n\r\n1,0,0,5,0,1,0,6,0,0,1,7,0,0,0,1\r\n",
        "1 0 0 5\n0 1 0 6\n0 0 1 7\n0\t0\t0\t1\n",
    ],
)
def test_extrinsics_as_people_write_them(tmp_path, text):
    (tmp_path / "poses.txt").write_text(text)
    (matrix,) = read_extrinsics(tmp_path / "poses.txt")
    assert Cloud(np.ones((1, 3))).moved(matrix).points.tolist() == [[6, 7, 8]]


@pytest.mark.parametrize("text", ["", "1 2 3", "one " * 12, "nan " * 12])
def test_other_text_is_no_extrinsics(tmp_path, text):
    (tmp_path / "poses.txt").write_text(text)
    with pytest.raises(ValueError, match=r"poses\.txt"):
        read_extrinsics(tmp_path / "poses.txt")
