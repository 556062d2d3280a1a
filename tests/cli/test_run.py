import json
import os
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from kinesight.cli.main import main
from kinesight_drivers.frames.video import VideoFile
from tests.media import KINESIGHT, kinesight, numbered, read_jsonl, wait_until, write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a b é.MP4"
    pictures = [numbered(number) for number in range(250)] * 6
    return write_video(path, pictures, options={"preset": "ultrafast"})


def test_the_demo_finds_both_people(mirror, tmp_path):
    done = kinesight("demo", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert "kinesight-demo/people.mp4" in done.stderr
    assert "kinesight demo --view" in done.stderr
    lines = read_jsonl(tmp_path / "kinesight-demo/people.jsonl")
    assert VideoFile(tmp_path / "kinesight-demo/people.mp4").count == len(lines) == 35
    assert {person["id"] for line in lines for person in line["people"]} == {1, 2}
    assert sum(len(line["people"]) == 2 for line in lines) >= 28


def test_the_event_demo_draws_sparklers(mirror, tmp_path):
    assert kinesight("demo", "--events", cwd=tmp_path).returncode == 0
    frames = list(VideoFile(tmp_path / "kinesight-demo/events.mp4").frames())
    assert len(frames) == len(read_jsonl(tmp_path / "kinesight-demo/events.jsonl")) > 5
    assert frames[3][2].gray.std() > 1
    assert frames[3][1] == 120_000


def test_a_still_is_printed_without_ids_and_flips(mirror, tmp_path):
    photo = mirror / "test_couple.jpg"
    Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "mirrored.png")
    plain = json.loads(kinesight("run", photo, "--out", "-").stdout)
    assert [person["id"] for person in plain["people"]] == [None, None]
    back = json.loads(kinesight("run", tmp_path / "mirrored.png", "--flip", "--out", "-").stdout)
    assert back["people"] == plain["people"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["missing.mp4"], 1, "missing.mp4: No such file"),
        (["empty.mp4"], 1, "empty.mp4 is empty"),
        (["a.png", "--model", "a.png"], 1, "a.png"),
        (["a.png", "--out", "a.doc"], 2, "end its name in .jsonl"),
        (["a.png", "--out", "a.png"], 1, "is also an input"),
        (["a.png", "--out", "a.png/b.csv"], 1, "is not a folder"),
        (["a.png", "--max-poses", "many"], 2, "max_poses = 'many'"),
        (["a.png", "--config", "none.toml"], 2, "none.toml: No such file"),
    ],
)
def test_a_failure_is_one_line(tmp_path, arguments, status, cause):
    (tmp_path / "empty.mp4").touch()
    Image.fromarray(numbered(0)).save(tmp_path / "a.png")
    done = kinesight("run", *arguments, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert done.returncode == status


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_valid_files(video, tmp_path, number):
    lines, drawn = tmp_path / "a.jsonl", tmp_path / "a.mp4"
    # Nobody reads stdout at first, which holds the run in the middle of the video.
    command = [KINESIGHT, "run", video, "--no-poses", "--out", lines, "--out", drawn, "--out", "-"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: lines.exists() and lines.stat().st_size)
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 128 + number
    assert 0 < len(read_jsonl(lines)) == len(list(VideoFile(drawn).frames())) < 1500


def test_a_second_ctrl_c_leaves_a_blocked_output_and_finishes_the_others(video, tmp_path):
    lines, drawn = tmp_path / "a.jsonl", tmp_path / "a.mp4"
    os.mkfifo(tmp_path / "unread.csv")
    outputs = ["--out", lines, "--out", drawn, "--out", tmp_path / "unread.csv"]
    with subprocess.Popen([KINESIGHT, "run", video, "--no-poses", *outputs]) as process:
        wait_until(lambda: lines.exists() and lines.read_bytes().count(b"\n") == 32)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.5)
        assert process.wait(60) == 130
    assert VideoFile(drawn).count


@pytest.mark.parametrize(
    "zones", [["a=0,0 1,0 1,1", "b=0,0 1,1 0,1"], ['{"a": "0,0 1,0 1,1", "b": [0, 0, 1, 1, 0, 1]}']]
)
def test_zones_may_repeat_or_come_as_a_table(video, zones):
    flags = [f"--zones={each}" for each in zones]
    done = kinesight("run", video, "--no-poses", "--end", 0.01, "--out", "-", *flags)
    assert list(json.loads(done.stdout)["zones"]) == ["a", "b"]


def test_a_reader_that_leaves_ends_the_run_quietly(video):
    command = [KINESIGHT, "run", video, "--no-poses", "--out", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["frame"] == 0
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_loads_nothing_heavy(name):
    script = (
        "import sys; from kinesight.cli.main import main;"
        f"main([{name!r}, '--help'], standalone_mode=False);"
        "sys.exit(', '.join({'numpy', 'tqdm', 'av'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.stderr, done.returncode) == (b"", 0)
    assert b"Usage:" in done.stdout
