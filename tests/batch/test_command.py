"""`kinesight batch` gives what the commands for one file give."""

import h5py
import numpy as np
import pytest
from mcap.reader import make_reader

from kinesight.assembly.pipeline import Pipeline
from kinesight.batch import Batch, ClipJob, PoseJob
from kinesight.events import write_tensors
from kinesight_drivers.frames.images import read_image
from tests.batch.jobs import contents
from tests.clips.recordings import make_recording
from tests.clips.videos import make_video
from tests.media import kinesight, read_jsonl, write_video


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_of(result):
    return {row[0]: row[1:] for row in map(str.split, result.stdout.splitlines())}


def test_poses(tmp_path, mirror):
    couple = read_image(mirror / "test_couple.jpg").resized(320, 240)
    (tmp_path / "in/day 1").mkdir(parents=True)
    names = ["day 1/walk.mp4", "day 1/walk.mkv"]
    for name, count in zip(names, (6, 5), strict=True):
        write_video(tmp_path / "in" / name, [np.roll(couple, 2 * n, 1) for n in range(count)])
    (tmp_path / "in/bad.mp4").write_text("not a video")
    flags = ["--workers", 1, "--size", "321x241", "--format", "jsonl", "--format", "CSV"]

    result = kinesight("batch", "poses", "in", "--out", "out", *flags)
    assert result.returncode == 1
    assert "failed: bad.mp4 is not a video" in result.stdout
    assert (table_of(result)["done"], table_of(result)["failed"]) == (["2", "11"], ["1"])
    assert set(contents(tmp_path / "out")) == {f"{n}.{e}" for n in names for e in ("jsonl", "csv")}
    for name in names:
        Pipeline(f"in/{name}", size="321x241", out=["alone.jsonl"]).run()
        alone = [line | {"source": name} for line in read_jsonl("alone.jsonl")]
        assert read_jsonl(f"out/{name}.jsonl") == alone
        assert len(alone[-1]["people"]) == 2

    (tmp_path / "in/bad.mp4").unlink()
    result = kinesight("batch", "poses", "in", "--out", "out", *flags)
    assert (result.returncode, table_of(result)["skipped"]) == (0, ["2"])


def test_outputs_do_not_depend_on_where_or_how_they_were_made(tmp_path):
    make_video(tmp_path / "in/a.mp4", count=3)
    for threads in (1, 2):
        job = PoseJob(formats=["jsonl", "mcap"], poses=False, threads=threads)
        assert [each.items for each in Batch(job, "in", f"out{threads}")] == [3]

    def messages(name):
        with (tmp_path / name).open("rb") as file:
            return [message.data for _, _, message in make_reader(file).iter_messages()]

    assert read_jsonl("out1/a.mp4.jsonl") == read_jsonl("out2/a.mp4.jsonl")
    assert messages("out1/a.mp4.mcap") == messages("out2/a.mp4.mcap") != []


def test_tensors(tmp_path):
    path = make_recording(tmp_path / "in/a/b.dat")
    path.write_bytes(path.read_bytes()[:-3])
    (tmp_path / "in/README.txt").write_text("notes")
    result = kinesight("batch", "tensors", "in", "--out", "out", "--tensor", "diff", "--end", 0.5)
    assert (result.returncode, table_of(result)["done"]) == (0, ["1", "30"])
    assert result.stderr.count("was cut short") == 1
    write_tensors(path, "alone.h5", tensor="diff")
    with h5py.File("out/a/b.dat.h5") as batched, h5py.File("alone.h5") as alone:
        np.testing.assert_array_equal(batched["data"], alone["data"])


def test_fewer_clips_replace_more_and_other_files_stay(tmp_path):
    make_video(tmp_path / "in/a.mp4", count=20)

    def names_after(**options):
        assert [each.status for each in Batch(ClipJob(**options), "in", "out")] == ["done"]
        return sorted(contents(tmp_path / "out"))

    assert len(names_after(random=3)) == 3
    (tmp_path / "out/a.mp4.frames-9.npz").write_text("the user's own")
    assert len(names_after(formats=["jpg"])) == 5
    assert names_after() == ["a.mp4.frames-0.jpg", "a.mp4.frames-0.npz", "a.mp4.frames-9.npz"]
