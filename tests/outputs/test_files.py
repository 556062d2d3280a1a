import csv
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kinesight import Pipeline
from kinesight.core.errors import describe
from kinesight.core.fields import Field, Fields
from kinesight.outputs.drawing import draw
from kinesight.outputs.lines import JsonlOutput
from kinesight.outputs.table import CsvOutput, MotOutput
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.frames.video import VideoFile
from tests.media import Counting, number_of, numbered, packet, person, read_jsonl, write_video


def write(output, *packets):
    with closing(output):
        for each in packets:
            output.write(each)


def test_a_jsonl_line_is_one_frame(tmp_path):
    write(JsonlOutput(tmp_path / "a.jsonl"), packet(3, [person(7, x=20.12345)]))
    (line,) = read_jsonl(tmp_path / "a.jsonl")
    (found,) = line.pop("people")
    assert line == {"frame": 3, "t_us": 120_000, "source": "a.mp4", "width": 96, "height": 64}
    assert found.pop("keypoints")[:2] == [[20.12, 10, 0.9], [21.12, 12, 0.9]]
    assert found == {"id": 7, "score": 0.8, "box": [20.12, 10, 16, 32], "detected": True}


def test_csv_keeps_names_as_text_and_one_header(tmp_path):
    someone = person(None, x=-3)
    someone.extras["zones"] = ["@door", "hall"]
    result = packet(1, [someone], '=1+1,"x".mp4')
    result.fields = Fields([Field("zones", "person")])
    for _ in range(2):
        write(CsvOutput(tmp_path / "a.csv", append=True), result)
    with (tmp_path / "a.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert first == second
    assert (first["source"], first["zones"]) == ('\'=1+1,"x".mp4', "'@door;hall")
    assert (first["id"], first["nose_x"], first["right_ankle_y"]) == ("", "-3.0", "42.0")


def test_mot_counts_from_one(tmp_path):
    write(MotOutput(tmp_path / "a.mot"), packet(0, [person(4)]), packet(1))
    assert (tmp_path / "a.mot").read_text() == "1,4,21.00,11.00,16.00,32.00,0.8000,-1,-1,-1\n"


def test_a_full_disk_leaves_whole_lines(tmp_path):
    script = (
        "import resource, sys; from kinesight import Pipeline; from tests.media import Counting;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000));"
        "Pipeline(Counting(99), poses=False, out=sys.argv[1]).run()"
    )
    command = [sys.executable, "-B", "-c", script, tmp_path / "a.jsonl"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    assert b"File too large" in done.stderr
    assert [line["frame"] for line in read_jsonl(tmp_path / "a.jsonl")] == list(range(12))


def test_drawing_marks_the_person_and_spares_the_frame():
    each = packet(0, [person()])
    picture = draw(each)
    assert (picture[30, 30] > 200).all()
    assert np.array_equal(picture[50:], numbered(0)[50:])
    assert np.array_equal(each.frame.rgb, numbered(0))


def test_several_sources_make_one_video(tmp_path):
    Pipeline(Counting(3), Counting(2), poses=False, out=tmp_path / "a.MP4").run()
    frames = [(t_us, number_of(f.rgb)) for _, t_us, f in VideoFile(tmp_path / "a.MP4").frames()]
    assert frames == [(0, 0), (40_000, 1), (80_000, 2), (120_000, 0), (160_000, 1)]


def test_one_picture_takes_the_name_and_several_are_numbered(tmp_path):
    Pipeline(Counting(1), poses=False, out=tmp_path / "one.png").run()
    Pipeline(Counting(2), poses=False, out=tmp_path / "two.jpg").run()
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["one.png", "two_000000.jpg", "two_000001.jpg"]
    assert number_of(read_image(tmp_path / "two_000001.jpg").rgb) == 1


def test_an_output_never_overwrites_an_input(tmp_path):
    video = write_video(tmp_path / "a.mp4", [numbered(0)])
    (tmp_path / "soft.mp4").symlink_to(video)
    (tmp_path / "hard.mp4").hardlink_to(video)
    for name in ("a.mp4", "soft.mp4", "hard.mp4"):
        with pytest.raises(ValueError, match="is also an input"):
            Pipeline(video, out=tmp_path / name)
    for number in range(2):
        Image.fromarray(numbered(0)).save(tmp_path / f"shot_{number:06d}.png")
    with pytest.raises(ValueError, match="would overwrite the input"):
        Pipeline(tmp_path, out=tmp_path / "shot.png")


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.mot", "a.mp4", "a.png", "a.mcap"])
def test_a_failed_start_leaves_an_earlier_output_alone(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    (tmp_path / "no.tflite").write_text("no model")
    with pytest.raises(ValueError, match=r"no\.tflite"):
        Pipeline(Counting(1), model=tmp_path / "no.tflite", out=tmp_path / name).run()
    assert (tmp_path / name).read_text() == "earlier"


def test_append_destroys_nothing(tmp_path):
    for _ in range(2):
        out = [tmp_path / "a.jsonl", tmp_path / "a.mp4", tmp_path / "a.png"]
        Pipeline(Counting(2), poses=False, append=True, out=out).run()
        Pipeline(Counting(1), poses=False, append=True, out=tmp_path / "one.png").run()
    assert len(list(tmp_path.glob("*.png"))) == 6
    assert len(read_jsonl(tmp_path / "a.jsonl")) == 4
    assert VideoFile(tmp_path / "a.mp4").count == VideoFile(tmp_path / "a-2.mp4").count == 2


def test_append_starts_a_new_line_after_a_cut_one(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"fra')
    write(JsonlOutput(tmp_path / "a.jsonl", append=True), packet(3))
    assert (tmp_path / "a.jsonl").read_text().startswith('{"fra\n{"frame":3')


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Pipeline(Counting(1), poses=False, out="~/a.jsonl", record_dir="~/kept").run()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "kept"]


def test_segments_are_not_replayed_into_their_own_folder(tmp_path):
    Pipeline(Counting(1), poses=False, record_dir=tmp_path).run()
    with pytest.raises(ValueError, match="is an input"):
        Pipeline(tmp_path, record_dir=tmp_path)


@pytest.mark.parametrize("pause_s", [None, 0.002])
def test_a_video_on_a_full_disk_is_an_error_and_no_crash(tmp_path, caplog, pause_s):
    (tmp_path / "a.mp4").symlink_to("/dev/full")
    try:
        Pipeline(Counting(60, pause_s), poses=False, out=tmp_path / "a.mp4").run()
        message = caplog.text
    except OSError as error:
        message = describe(error)
    assert "a.mp4: No space left" in message
