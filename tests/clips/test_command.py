"""`kinesight clips`, as users type it."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from kinesight.assembly.pipeline import Pipeline
from kinesight.cli.clips import command
from kinesight.clips import read_clip
from kinesight_drivers.frames.images import read_image
from tests.clips.recordings import make_recording
from tests.clips.videos import make_video
from tests.media import kinesight, write_video


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_video(tmp_path / "a.mp4", count=40)


def clips(arguments):
    return CliRunner().invoke(command, arguments.split(), catch_exceptions=False).stdout.split()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", [range(12, 28)]),
        ("--length 3 --step 5", [[14, 19, 24]]),
        ("--sampler segments --segments 4 --keep 2 --length 2", [[14, 15, 34, 35]]),
        ("--sampler full --step 15", [[0, 15, 30]]),
        ("--length 4 --every 18", [range(4), range(18, 22), range(36, 40)]),
        ("--length 42 --every 1", [[0, 0, *range(40)]]),
    ],
)
def test_what_is_picked(flags, expected):
    written = clips(f"a.mp4 --out out {flags}")
    assert written == [f"out/a.mp4.frames-{number}.npz" for number in range(len(expected))]
    assert [read_clip(name).indices.tolist() for name in written] == list(map(list, expected))


def test_random_clips_follow_the_seed():
    def starts(seed):
        written = clips(f"a.mp4 --out r.npz --length 2 --random 5 --seed {seed}")
        return [read_clip(name).indices[0] for name in written]

    assert len(starts(1)) == 5
    assert starts(1) == starts(1) != starts(2)


def test_one_clip_takes_the_name_given():
    assert clips("a.mp4 --out one.NPZ --resize 40X30") == ["one.NPZ"]
    assert read_clip("one.NPZ").frames.shape == (16, 30, 40, 3)
    assert clips("a.mp4 --out sheet.png --length 4") == ["sheet.png"]
    assert read_image("sheet.png").width > 2 * 256


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mp4 --out o", "No such file"),
        ("a.mp4 --out b.mp4", "name a folder"),
        ("a.mp4 --out o.npz --format jpg", "already gives the format"),
        ("a.mp4 --out o --format gif", "formats of clips are npz, jpg, png"),
        (". --out o.npz", "must be one too"),
        ("a.mp4 --out o --length 0", "length"),
        ("a.mp4 --out o --length 99999999999", "1,000,000 items"),
        ("a.mp4 --out o --segments 4", "goes with the sampler segments"),
        ("a.mp4 --out o --every 2 --random 2", "choose between"),
        ("a.mp4 --out o --sampler segments --keep 9", "cannot keep 9 of 8"),
        ("a.mp4 --out o --resize big", "WIDTHxHEIGHT"),
        ("a.mp4 --out o --kind events", r"a\.mp4"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, arguments, message):
    with pytest.raises((ValueError, OSError), match=message):
        clips(arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_privacy_lets_no_pixels_out(monkeypatch):
    monkeypatch.setenv("KINESIGHT_PRIVACY", "1")
    with pytest.raises(ValueError, match="only skeletons"):
        clips("a.mp4 --out o")


def test_class_folders_become_what_training_reads(tmp_path):
    for name in ("left/a.npy", "right/deeper/a.npy"):
        make_recording(tmp_path / "classes" / name)
    result = kinesight("clips", "classes", "--out", "out", "--window-ms", 20, "--length", 5)
    assert result.returncode == 0, result.stderr
    for name in ("left/a.npy", "right/deeper/a.npy"):
        clip = read_clip(f"out/{name}.events-0.npz")
        assert (clip.source, clip.duration_us, len(clip.events)) == (name, 100_000, 200)


def test_pose_clips_hold_what_the_pipeline_reports(data, mirror):
    shutil.copy(data / "clips/two_people_walking.mp4", "walk.mp4")
    written = clips("walk.mp4 --out out --kind poses --length 8 --size 321x241")
    seen = {
        (result.index, person.id): person.keypoints.tolist()
        for result in Pipeline("walk.mp4", size="321x241")
        for person in result.people
    }
    assert len(written) >= 2
    for clip in map(read_clip, written):
        assert clip.keypoints.tolist() == [seen[index, clip.person_id] for index in clip.indices]


def test_no_track_is_lost_when_a_video_changes_size(mirror):
    couple = read_image(mirror / "test_couple.jpg")
    parts = [write_video(Path(f"{w}.h264"), [couple.resized(w, 240)] * 5) for w in (320, 352)]
    Path("both.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    written = clips("both.h264 --out out --kind poses --length 3 --size 321x241")
    assert sorted(read_clip(name).width for name in written) == [320, 320, 352, 352]


def test_events_are_not_silently_left_at_their_size(tmp_path):
    make_recording(tmp_path / "a.npy")
    with pytest.raises(ValueError, match="resize is for frames"):
        clips("a.npy -o out --resize 8")


def test_clips_left_from_an_earlier_run_are_kept_and_pointed_out(caplog):
    earlier = clips("a.mp4 -o out --length 4 --every 18")
    assert clips("a.mp4 -o out --length 4 --every 18") == earlier
    assert not caplog.text
    clips("a.mp4 -o out")
    assert "2 clips of an earlier run" in caplog.text
    assert all(Path(name).exists() for name in earlier)


def test_a_video_is_turned_as_a_run_turns_it_and_a_recording_is_not():
    Path("a.toml").write_text("camera_rotation = 90")
    run = Pipeline("a.mp4", poses=False, camera_rotation=90, out="a.mcap", record_frames="png")
    expected = [packet.frame.rgb for packet in run][19]
    for source in ("a.mp4", "a.mcap"):
        clips(f"{source} --config a.toml --length 1 --out a.npz")
        clip = read_clip("a.npz")
        assert (clip.height, clip.width) == expected.shape[:2]
        assert (clip.frames[0] == expected).all()
