"""Features and depth in a run: the JSON, the disparity files and the point clouds."""

import io
import json

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.core.record import to_json
from kinesight.core.results import Disparity
from kinesight.core.stats import Stats
from kinesight.frontend import metoak_depth
from kinesight.outputs.ply import PlyOutput
from kinesight.settings import Settings
from kinesight.stages.depth import DepthStage
from kinesight.stages.features import FeatureStage
from kinesight_drivers.frames.disparity import read_disparity
from tests import media
from tests.frontend.scenes import disparity_frame, shifted, texture, write_disparity


def read_ply(path, *more):
    header, body = path.read_bytes().split(b"end_header\n", 1)
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3), *more])
    assert header.startswith(b"ply\nformat binary_little_endian 1.0\n")
    assert f"element vertex {len(vertices)}\n".encode() in header
    return vertices


def test_the_command_writes_tracks_and_a_cloud_for_each_frame(tmp_path):
    for index in range(3):
        write_disparity(tmp_path / f"{9 + index}.npz", shift_px=2 * index)
    cloud = tmp_path / "out/cloud.ply"
    done = media.kinesight(
        "run", tmp_path, "--features", "--no-poses", "--out", cloud, "--out", "-"
    )
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["t_us"] for line in lines] == [0, 33_333, 66_667]
    assert lines[0]["camera_motion"] is None
    assert lines[2]["camera_motion"]["centre_shift_px"] == pytest.approx([2, 0], abs=0.05)
    first, last = lines[0]["features"], lines[2]["features"]
    start = first["points"][first["ids"].index(last["ids"][0])]
    assert last["ages"][0] == 2
    assert last["points"][0] == pytest.approx([start[0] + 4, start[1]], abs=0.1)

    names = ["cloud.ply", "cloud_000001.ply", "cloud_000002.ply"]
    assert sorted(path.name for path in cloud.parent.iterdir()) == names
    rgb, _, xyz = metoak_depth(*disparity_frame().values())
    np.testing.assert_array_equal(read_ply(cloud)["xyz"], xyz[8:].reshape(-1, 3))
    np.testing.assert_array_equal(read_ply(cloud)["rgb"], rgb[8:].reshape(-1, 3))


def test_events_alone_are_tracked_on_their_surface_and_stills_are_not_tracked():
    stage = FeatureStage(Settings(), stats := Stats())
    packets = [
        Packet("a", index, 0, 160, 120, surface=shifted(texture(), index, 0), still=index == 2)
        for index in range(3)
    ]
    for packet in packets:
        stage(packet)
    assert [packet.features.ages.max() for packet in packets] == [0, 1, 0]
    assert stats.drivers == {"frontend": "software"}


def measured(*people):
    packet = Packet("a", 0, 0, 160, 120, disparity=Disparity(**disparity_frame()))
    packet.people = list(people)
    DepthStage()(packet)
    return packet


def test_keypoints_get_metres_across_holes_and_beside_edges():
    person = media.person()
    person.keypoints[:6, :2] = (20, 60), (80.4, 100), (79, 60), (20, 7), (20, 2), (-30, 500)
    metres = json.loads(to_json(measured(person)))["people"][0]["keypoints_m"]
    assert metres[:4] == [[-0.9, 0, 3], [0.003, 0.3, 1.5], [-0.015, 0, 3], [-0.9, -0.795, 3]]
    assert metres[4:6] == [[None] * 3] * 2


def test_a_live_cloud_is_one_file_and_a_source_without_depth_is_refused(tmp_path):
    output = PlyOutput(tmp_path / "cloud.ply", live=True)
    output.write(measured())
    output.write(measured())
    with pytest.raises(ValueError, match=r"needs depth, and a\.mp4 has none"):
        output.write(media.packet())
    assert [path.name for path in tmp_path.iterdir()] == ["cloud.ply"]


def test_a_cloud_carries_labels_and_may_be_empty(tmp_path):
    packet, path = measured(), tmp_path / "cloud.ply"
    packet.point_labels = np.arange(-1, 120 * 160 - 1, dtype=np.int16).reshape(120, 160)
    PlyOutput(path).write(packet)
    assert b"property short label\nend_header" in path.read_bytes()
    labels = read_ply(path, ("label", "<i2"))["label"]
    np.testing.assert_array_equal(labels, packet.point_labels[8:].ravel())
    packet.points_m[:] = np.nan
    PlyOutput(path).write(packet)
    assert len(read_ply(path)) == 0


def test_fps_and_start_choose_the_frames(tmp_path):
    for index in range(4):
        write_disparity(tmp_path / f"{index}.npz", notes=np.arange(3))
    packets = list(Pipeline(tmp_path, poses=False, fps=2, start=1))
    assert [(packet.index, packet.t_us) for packet in packets] == [(2, 1_000_000), (3, 1_500_000)]
    assert packets[0].points_m[60, 20, 2] == 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bf_mm_src": 12000.0}, r"bf_mm_src must be float32 \[1\], not float64 \[\]"),
        ({"disp_src": np.zeros((120, 160), np.float32)}, "disp_src must be uint16"),
        ({"proj_src": np.float32([0, 1, 1])}, "positive focal length"),
        ({"y_src": np.zeros((3, 120, 160), np.uint8)}, r"\[height, width\]"),
        ({"y_src": np.zeros((6000, 6000), np.uint8)}, "too large"),
        ({"u_src": np.array([{}])}, "Object arrays"),
    ],
)
def test_a_wrong_array_is_named_with_its_file(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=rf"a\.npz.*{cause}"):
        read_disparity(write_disparity(tmp_path / "a.npz", **changes))


def test_other_and_damaged_files_are_named(tmp_path):
    path = tmp_path / "a.npz"
    whole = write_disparity(path).read_bytes()
    np.savez(other := io.BytesIO(), y_src=texture())
    for content, cause in [
        (other.getvalue(), "lacks u_src, v_src"),
        (b"", "damaged"),
        (whole[:-99], "damaged"),
        (whole[:300] + bytes(99) + whole[399:], "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"a\.npz.*{cause}"):
            read_disparity(path)
