import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight.clips import EventClip, write_clip
from kinesight.outputs.ply import write_ply
from kinesight.sparse import IGNORE_LABEL
from kinesight.sparse.training import read_dataset
from kinesight.sparse.training.cloud_files import read_cloud
from tests.sparse import scenes


def drawn(example):
    return example.draw(np.random.default_rng(0), augment=False)


def test_split_folders_are_not_classes_and_clutter_is_ignored(sweeps, tmp_path):
    for split in ("Train", "Test"):
        shutil.copytree(sweeps, tmp_path / split)
    for clutter in (
        "README.txt",
        "left/._0.npy",
        "left/notes.md",
        "left/labels.csv",
        ".trash/0.npy",
    ):
        (tmp_path / "Train" / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / "Train" / clutter).write_text("not a recording")
    (tmp_path / "Train/left/0.npy").rename(tmp_path / "Train/left/0.NPY")
    (tmp_path / "Train/left/again").symlink_to(tmp_path / "Train")
    data = read_dataset(tmp_path, holdout=0.25)
    assert data.classes == ("left", "right")
    assert [len(data.train), len(data.validation), len(data.test)] == [18, 6, 24]


def test_the_windows_of_a_long_recording_are_full_and_end_anywhere_in_it(sweeps):
    data, rng = read_dataset(sweeps, window_ms=25, holdout=0), np.random.default_rng(0)
    assert len(data.train) == 4 * 24
    windows = [each.draw(rng, False).tensor for each in data.train[-3:] for _ in range(40)]
    # The edge crosses a column in 7 ms, and makes 6 events in each.
    assert {int(each.coordinates[:, 1].max()) for each in windows} >= set(range(6, 16))
    assert all(100 < np.expm1(each.features).sum() < 190 for each in windows)


def test_event_clips_and_tables_encode_like_the_recording(sweeps, tmp_path):
    for way in ("left", "right"):
        events = np.load(sweeps / way / "0.npy")
        sizes = {"width": 32, "height": 16, "indices": np.arange(1), "t_us": np.zeros(1, int)}
        write_clip(
            tmp_path / "clips" / way / "0.npz",
            EventClip(source=way, window_us=100_000, events=events, **sizes),
        )
        (folder := tmp_path / "tables" / way).mkdir(parents=True)
        for name in ("0.csv", "1.csv"):
            np.savetxt(folder / name, np.column_stack([events[key] for key in "ypxt"]), "%d", ",")
        (folder / "README.txt").write_text("Recorded on Monday")
    tables = read_dataset(
        tmp_path / "tables", sensor_size="32x16", columns="y,p,x,t", time_unit="us"
    )
    clips = read_dataset(tmp_path / "clips")
    assert tables.encoding == clips.encoding
    assert_allclose(*(drawn(data.train[0]).tensor.dense() for data in (tables, clips)))


def test_recordings_that_state_no_sensor_share_one_and_are_not_stretched(sweeps, tmp_path):
    shutil.copytree(sweeps, tmp_path, dirs_exist_ok=True)
    for index in range(1, 12):
        for path in tmp_path.glob(f"*/{index}.npy"):
            np.save(path, (events := np.load(path))[events["y"] < 4])
    data = read_dataset(tmp_path, holdout=0)
    assert data.encoding.sensor == (16, 16)
    assert drawn(data.train[1]).tensor.coordinates[:, 2].max() == 3


def test_a_class_with_nothing_to_read_is_reported(sweeps, tmp_path, caplog):
    shutil.copytree(sweeps, tmp_path, dirs_exist_ok=True)
    (tmp_path / "up").mkdir()
    (tmp_path / "up/0.mp4").touch()
    assert read_dataset(tmp_path).classes == ("left", "right")
    assert "up is left out" in caplog.text


def test_clips_of_one_source_stay_in_one_split(tmp_path):
    data = read_dataset(scenes.write_actions(tmp_path), holdout=0.25)
    assert (data.encoding.length, data.encoding.span_us) == (8, 350_000)
    assert len(data.validation) == 8  # two sources of two clips for each class, not three clips


def test_class_folder_mistakes_are_named(sweeps, tmp_path):
    with pytest.raises(FileNotFoundError):
        read_dataset(tmp_path / "absent")
    with pytest.raises(ValueError, match="two or more classes"):
        read_dataset(sweeps / "left")
    shutil.copytree(sweeps, tmp_path / "train")
    shutil.copytree(sweeps / "left", tmp_path / "val/up")
    with pytest.raises(ValueError, match="no class 'up'"):
        read_dataset(tmp_path)
    scenes.write_actions(tmp_path / "train", each=1)
    with pytest.raises(ValueError, match="not both"):
        read_dataset(tmp_path)
    (tmp_path / "train/left/3.npy").write_text("damaged")
    with pytest.raises(ValueError, match=r"3\.npy"):
        read_dataset(tmp_path)


def test_kitti_poses_put_a_still_point_in_one_place(tmp_path):
    for folder in ("velodyne", "labels"):
        (tmp_path / folder).mkdir()
    # The scanner moves along its x, which is the camera's z.
    for frame in range(11):
        scan = [
            [20.5 - frame, 0.5, 0.5, 0.2],
            [30.5 - frame, 0.5, 0.5, 0.2],
            [40.5 - frame, 0.5, 0.5, 0.2],
        ]
        np.array(scan, "<f4").tofile(tmp_path / f"velodyne/{frame}.bin")
        np.array([40 | 7 << 16, 70, 0], "<u4").tofile(tmp_path / f"labels/{frame}.label")
    (tmp_path / "poses.txt").write_text("\n".join(f"1 0 0 0 0 1 0 0 0 0 1 {z}" for z in range(11)))
    (tmp_path / "calib.txt").write_text("P0: 1 2 3\nTr: 0 -1 0 0 0 0 -1 0 1 0 0 0\n")
    data = read_dataset(tmp_path, frames=2, voxel_m=1, holdout=0)
    tensor, labels = drawn(data.train[-1])
    assert data.classes == ("40", "70")
    assert tensor.coordinates[:, 1:].tolist() == [
        [x, 0, 0, t] for t in (0, 1) for x in (20, 30, 40)
    ]
    assert labels.tolist() == [0, 1, IGNORE_LABEL] * 2


def test_windows_stay_in_their_sequence_and_classes_can_be_merged(tmp_path):
    scenes.write_rooms(tmp_path, {"train": 2}, frames=3)
    (tmp_path / "classes.json").write_text('{"0": "room", "1": "room", "3": "thing", "4": "thing"}')
    data = read_dataset(tmp_path, frames=3, holdout=0, crop_points=1000)
    assert data.classes == ("room", "thing")
    assert [drawn(each).tensor.coordinates[:, 4].max() for each in data.train] == [0, 1, 2] * 2
    assert data.train[0].draws == 3
    assert 800 < len(drawn(data.train[0]).tensor) <= 1000


def test_unknown_points_are_left_out(tmp_path):
    np.savez(
        tmp_path / "a.npz", points=[[np.nan, 0, 0], [1, 2, 3]], labels=[1.0, 2.0], colors=[0, 51]
    )
    cloud = read_cloud(tmp_path / "a.npz")
    assert (cloud.points.tolist(), cloud.labels.tolist()) == ([[1, 2, 3]], [2])
    assert_allclose(cloud.colours, [[0.2]])


def test_a_cloud_may_have_the_shape_of_a_picture_and_a_mask_for_labels(tmp_path):
    points = np.arange(18.0).reshape(2, 3, 3)
    np.savez(
        tmp_path / "a.npz", points=points, colours=points[..., 0] / 20, labels=points[..., 0] > 7
    )
    cloud = read_cloud(tmp_path / "a.npz")
    assert_allclose(cloud.colours, cloud.points[:, :1] / 20)
    assert cloud.labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "no array named 'labels'"),
        ({"labels": [1]}, "as many labels"),
        ({"labels": ["a", "b"]}, "whole numbers"),
        ({"labels": [1, 2], "colours": np.full((2, 3), 200.0)}, "floats from 0 to 1"),
        ({"labels": [1, 2], "extrinsics": np.eye(3)}, "3x4 or 4x4"),
        ({"labels": [1, 2], "extrinsics": np.eye(4) + np.eye(4, k=-3)}, "transposed"),
    ],
)
def test_bad_clouds_are_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", points=np.zeros((2, 3)), **arrays)
    with pytest.raises(ValueError, match=f"a.npz: .*{cause}"):
        read_dataset(tmp_path)


def test_ply_files_of_the_pipeline_and_of_an_editor(tmp_path):
    pytest.importorskip("trimesh")
    points, rgb = np.float32([[[1, 2, 3], [4, 5, 6]]]), np.uint8([[[255, 0, 0], [0, 0, 51]]])
    write_ply(tmp_path / "0.ply", points, rgb, np.int16([[3, 7]]))
    properties = [
        "float x",
        "float y",
        "float z",
        "uchar red",
        "uchar green",
        "uchar blue",
        "float scalar_Label",
    ]
    lines = [
        "ply",
        "format ascii 1.0",
        "element vertex 2",
        *(f"property {each}" for each in properties),
        "end_header",
    ]
    text = "\r\n".join([*lines, "1 2 3 255 0 0 3.0", "4 5 6 0 0 51 7.0", ""])
    (tmp_path / "1.PLY").write_text(text)
    for name in ("0.ply", "1.PLY"):
        cloud = read_cloud(tmp_path / name)
        assert (cloud.points.tolist(), cloud.labels.tolist()) == (points[0].tolist(), [3, 7])
        assert_allclose(cloud.colours, rgb[0] / 255)
    assert read_dataset(tmp_path).classes == ("3", "7")

    for damaged in ("", "junk", text[:40], text[:-20]):
        (tmp_path / "1.PLY").write_text(damaged)
        with pytest.raises(ValueError, match=r"1\.PLY: it is not a whole PLY"):
            read_dataset(tmp_path)
    write_ply(tmp_path / "0.ply", points, rgb)
    with pytest.raises(ValueError, match="property named label"):
        read_dataset(tmp_path)


def test_the_real_scan_is_read(data):
    cloud = read_cloud(data / "semantickitti/000000.bin")
    assert len(cloud) == 123_389
    assert np.count_nonzero(cloud.labels == 40) == 20_975
