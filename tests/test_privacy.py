"""Under privacy, what is written depends on the skeletons and on nothing else in the scene."""

from types import SimpleNamespace

import numpy as np
import pytest

from kinesight import Field, Pipeline, Stage, to_record
from kinesight.core.fields import CORE_KEYS
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.results import Disparity
from kinesight.settings import SettingsError
from kinesight_drivers.frames.frame import ArrayFrame
from tests.media import kinesight, numbered, person, read_jsonl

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
    # A recording also ends a chunk after half a second of real time, which a busy machine may take.
    monkeypatch.setattr("kinesight.recording.writer.time", SimpleNamespace(monotonic=lambda: 0.0))
    first, second = (written(tmp_path / f"private{n}", monkeypatch, n, True) for n in (1, 2))
    assert len(first) == 9 and first == second
    first, second = (written(tmp_path / f"open{n}", monkeypatch, n, False) for n in (1, 2))
    assert {name for name in first if first[name] == second[name]} <= {"a.csv", "a.mot"}


def test_a_point_cloud_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="privacy"):
        Pipeline(Scene(1), out=[str(tmp_path / "a.ply")], privacy=True)


class Cropping(Stage):
    fields = (Field("height_px", "person", safe=True), Field("face", "person"))

    def __call__(self, packet):
        crop = packet.frame.rgb[40:44, :4]
        packet.extras["crop"] = crop
        for each in packet.people:
            each.extras.update(crop=crop, face=crop, height_px=32)


def test_only_fields_that_are_declared_safe_leave(tmp_path, caplog):
    out = [tmp_path / name for name in ("a.jsonl", "a.csv", "a.mcap")]
    Pipeline(Scene(1), stages=[Cropping()], out=out, privacy=True, poses=False).run()
    for line in [*read_jsonl(out[0]), *map(to_record, Pipeline(out[2], privacy=True))]:
        assert line.keys() == CORE_KEYS["frame"]
        assert line["people"][0].keys() - CORE_KEYS["person"] == {"height_px"}
    assert "[[" not in out[1].read_text()
    assert caplog.text.count("privacy keeps undeclared extras, such as 'crop'") == 1


@pytest.mark.parametrize(
    ("command", "name"), [("render", "a.png"), ("tensors", "a.h5"), ("convert", "a.npy")]
)
def test_event_commands_heed_the_setting(tmp_path, command, name):
    (tmp_path / "in.csv").write_text("t_us,x,y,p\n1,2,3,1\n50000,4,5,0\n")
    (tmp_path / "private.toml").write_text("privacy = true")
    for flags in (["--privacy"], ["--config", "private.toml"]):
        done = kinesight("events", command, "in.csv", name, *flags, cwd=tmp_path)
        assert done.returncode == 2 and "privacy forbids" in done.stderr
    assert not (tmp_path / name).exists()


def test_a_private_recording_replays_with_the_same_zone_events(tmp_path):
    class Laps(Source):
        name = "laps"

        def packets(self, start_us=0):
            for index in range(45):
                people = [person(1 + index // 15, x=5 + 30 * (index // 15))]
                yield Packet("laps", index, 40_000 * index, 96, 64, people=people, lap=index // 15)

    def zone_events(source, **options):
        results = Pipeline(source, zones="all=0,0 1,0 1,1 0,1", **options)
        return [(each.index, e) for each in results for e in each.extras["zone_events"]]

    original = zone_events(Laps(), privacy=True, out=tmp_path / "a.mcap")
    assert [index for index, event in original if event["event"] == "leave"] == [15, 30]
    assert zone_events(tmp_path / "a.mcap") == original
