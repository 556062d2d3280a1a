import socket
from pathlib import Path

import pytest

from kinesight.settings import SettingsError
from kinesight.settings.load import load_cameras, load_settings

TWO = """
out = ["logs/out.jsonl", "-"]
record_dir = "recordings"
mqtt = "hub"
max_poses = 5
[zones]
all = "0,0 1,0 1,1"
[cameras.door]
sources = "picamera"
[Cameras."back yard"]
"""


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (tmp_path / "a.toml").write_text(text)
        return tmp_path / "a.toml"

    return write


def test_a_table_lies_over_the_top_and_inherited_outputs_stay_apart(toml, monkeypatch):
    yard = 'Sources = "/dev/video0"\nmax-poses = 2\nout = "y.csv"\nmqtt_name = "yard"\nzones = {}'
    path = toml(TWO.replace("Cameras", "cameras") + yard)
    monkeypatch.setenv("KINESIGHT_FLIP", "1")
    door, yard = load_cameras(path).values()
    assert (door.max_poses, list(door.zones), door.flip) == (5, ["all"], True)
    assert (yard.max_poses, list(yard.zones), yard.flip) == (2, [], True)
    assert (door.out, yard.out) == (("logs/door/out.jsonl", "-"), ("y.csv",))
    assert yard.record_dir == Path("recordings/back yard")
    assert (door.mqtt_name, yard.mqtt_name) == (f"{socket.gethostname()[:59]}-door", "yard")

    assert load_settings(path, camera="door") == door
    assert load_settings(path, camera="door", out=["here.csv"]).out == ("here.csv",)
    with pytest.raises(SettingsError, match="choose door or back yard with --camera"):
        load_settings(path)
    with pytest.raises(SettingsError, match="no camera 'dor': the settings have door, back"):
        load_settings(path, camera="dor")


def both(line, other=None):
    source = "" if "sources" in line else 'sources = "a.mp4"\n'
    return f"[cameras.a]\n{source}{line}\n[cameras.b]\n{source}{other or line}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TWO, "gives cameras twice"),
        (both("max_pose = 1"), "camera a: unknown setting 'max_pose'"),
        (both("view_port = 1"), "move view_port to the top"),
        (both('out = "x.csv"', 'out = "./x.csv"'), "a and b cannot both use .*x.csv"),
        (both('camera_name = "Hall"', 'camera_name = "hall"'), "both use the camera_name hall"),
        (both('record_dir = "r"'), "cannot both use .*/r"),
        (both('mqtt = "hub"\nmqtt_name = "x"'), "cannot both use the mqtt_name x"),
        (both('sources = "picamera"', 'sources = "picamera:0"'), "cannot both use picamera"),
        (both("sources = []"), r"\[cameras.a\] needs its sources"),
        ("[cameras.a]\n[cameras.A]", "two cameras are named"),
        ('[cameras."../x"]', "cannot name a camera"),
        ('[cameras.".."]', "cannot name a camera"),
        ('[cameras.""]', "cannot name a camera"),
        ("[[cameras]]\nflip = true", r"as \[cameras.NAME\]"),
        ("[cameras]\nflip = true", r"move flip above \[cameras\]"),
        ("[camera.a]\nflip = true", r"or under \[cameras.NAME\]"),
        ("[cameras.a.zones]\nflip = true", r"move flip above \[cameras.a.zones\]"),
        ("".join(f"[cameras.c{n}]\n" for n in range(17)), "may be 16 cameras"),
        ("max_poses = 1\nflip = true\nmax_poses = 2", "gives max_poses a second time on line 3"),
        ('out = []\r\nout = [\r\n  "a=b.csv",\r\n]\r\n', "gives out a second time on line 2"),
        ('[zones]\n"a b" = 1\n"a b" = [\n[0, 0],\n[1, 1]\n]', 'gives "a b" a second time'),
        ("[zones]\n[lines]\n[zones] # again\n", r"gives \[zones\] a second time on line 3"),
        ("zones = {}\n[zones]\n", r"gives \[zones\] a second time"),
        ("zones = {a = 1, a = 2}", "key 'a'"),
    ],
)
def test_mistakes_are_named(toml, text, cause):
    with pytest.raises(SettingsError, match=cause):
        load_cameras(toml(text))
