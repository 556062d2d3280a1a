"""Under privacy, what is written depends on the skeletons and on nothing else in the scene."""

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.results import Disparity
from kinesight.settings import SettingsError
from kinesight_drivers.frames.frame import ArrayFrame
from tests.media import numbered, person

FILES = ["a.jsonl", "a.csv", "a.mot", "a.mp4", "a.png", "a.mcap"]


class Scene(Source):
    name, count = "scene", 3

    def __init__(self, seed):
        self.seed = seed

    def packets(self, start_us=0):
        for index in range(self.count):
            picture = numbered(self.seed)
            y = np.ascontiguousarray(picture[..., 0])
            chroma, disparity = y[::2, ::2].copy(), np.full((64, 96), 99 + self.seed, np.uint16)
            planes = y, chroma, chroma, disparity, np.float32([5e4]), np.float32([99, 48, 32])
            packet = Packet(self.name, index, 40_000 * index, 96, 64, ArrayFrame(picture))
            packet.people, packet.disparity = [person()], Disparity(*planes)
            packet.event_picture = lambda picture=picture: picture
            yield packet


def without_camera_motion(packet):
    """One matrix for the whole frame may leave: it is a result, and shows nothing."""
    packet.extras.pop("camera_motion")


def written(folder, monkeypatch, seed, privacy):
    folder.mkdir()
    monkeypatch.chdir(folder)
    options = {"poses": False, "features": True, "zones": "all=0,0 1,0 1,1 0,1", "record_dir": "."}
    Pipeline(
        Scene(seed), stages=[without_camera_motion], out=FILES, privacy=privacy, **options
    ).run()
    (segment,) = folder.glob("kinesight-*.mcap")
    segment.rename("segment.mcap")
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_two_scenes_with_the_same_skeletons_write_the_same_bytes(tmp_path, monkeypatch):
    first, second = (written(tmp_path / f"private{n}", monkeypatch, n, True) for n in (1, 2))
    assert len(first) == 9 and first == second
    first, second = (written(tmp_path / f"open{n}", monkeypatch, n, False) for n in (1, 2))
    assert {name for name in first if first[name] == second[name]} <= {"a.csv", "a.mot"}


def test_a_point_cloud_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="privacy"):
        Pipeline(Scene(1), out=[str(tmp_path / "a.ply")], privacy=True)
