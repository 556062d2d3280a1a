"""`run --segment` on the files that `train` takes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinesight import Pipeline
from kinesight.outputs.drawing import draw
from kinesight.outputs.ply import write_ply
from kinesight.sparse import Cloud, Model, load_model
from kinesight.sparse.model import Description
from kinesight.sparse.training.cloud_files import read_cloud
from tests.sparse.test_model import FORMAT_1


def untrained(path, **encoding):
    layout = {"crf": None, "blocks": [2, 1], "decoder_widths": [6], "classes": list("abcd")}
    layout["encoding"] = FORMAT_1["encoding"] | {"height": True} | encoding
    description = Description.model_validate(FORMAT_1 | layout)
    Model(description, description.build(seed=1)).save(path)
    return load_model(path)


def test_each_folder_is_a_sequence_labelled_as_training_scores_it(trained_clouds):
    _, path = trained_clouds
    folder, model = path.with_suffix("") / "train", load_model(path)
    packets = list(Pipeline(folder, segment=path))
    assert [packet.index for packet in packets] == [0, 1, 2] * 4
    for place, names in ((2, ["room0/1", "room0/2"]), (3, ["room1/0"])):
        clouds = [read_cloud(folder / f"{name}.npz") for name in names]
        assert_array_equal(packets[place].point_labels, model.segment(*clouds))


def test_kitti_scans_need_no_labels_and_take_their_own_line_of_the_poses(tmp_path):
    model, rng = untrained(tmp_path / "m.safetensors", colours=1), np.random.default_rng(0)
    (folder := tmp_path / "00/velodyne").mkdir(parents=True)
    scans = [rng.random((300 + 7 * n, 4), np.float32) for n in range(3)]
    scans[2][5, 0] = np.nan
    poses = [np.eye(4)[:3] + np.eye(3, 4, 1) * [0, 0, 0, n] for n in range(3)]
    np.savetxt(tmp_path / "00/poses.txt", np.reshape(poses, (3, 12)))
    for number, scan in enumerate(scans):
        scan.tofile(folder / f"{number:06d}.bin")
    known = [scan[np.isfinite(scan).all(axis=1)] for scan in scans]
    clouds = [Cloud(s[:, :3], s[:, 3:]).moved(pose) for s, pose in zip(known, poses, strict=True)]

    options = {"segment": tmp_path / "m.safetensors"}
    *_, last = Pipeline(tmp_path / "00", out=tmp_path / "out.ply", **options)
    assert_array_equal(last.point_labels, np.insert(model.segment(*clouds), 5, -1))
    assert sum(last.extras["segments"].values()) == len(known[2])
    assert np.count_nonzero(draw(last)[100:].any(axis=2)) > 200
    written = read_cloud(tmp_path / "out_000001.ply")
    assert_array_equal(written.points, scans[1][:, :3])
    assert_array_equal(written.labels, model.segment(*clouds[:2]))
    (alone,) = Pipeline(folder / "000001.bin", **options)
    assert_array_equal(alone.point_labels, model.segment(clouds[1]))
    with pytest.raises(ValueError, match=r"is a point cloud.*--segment"):
        Pipeline(folder / "000001.bin")


def test_a_ply_file_is_turned_upright_as_the_training_files_were(tmp_path):
    model, rng = untrained(tmp_path / "m.safetensors", up="-y"), np.random.default_rng(0)
    points, rgb = rng.random((1, 200, 3), np.float32), rng.integers(0, 256, (1, 200, 3), np.uint8)
    write_ply(tmp_path / "a.ply", points, rgb)
    (packet,) = Pipeline(tmp_path / "a.ply", segment=tmp_path / "m.safetensors")
    assert_array_equal(packet.point_labels, model.segment(Cloud(points[0], rgb[0]).upright("-y")))
