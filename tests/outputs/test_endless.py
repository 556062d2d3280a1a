"""Files that a camera writes without end."""

import shutil
from types import SimpleNamespace

import av
import pytest

from kinesight import Pipeline
from kinesight.assembly.files import file_outputs
from kinesight.core import reserve
from kinesight.settings import Settings
from tests.media import Counting, packet, person, read_jsonl


def output(path, **options):
    settings = Settings.of(out=[path], **{"append": True, **options})
    return file_outputs(settings, [Counting(1, pause_s=0)])[0]


def write(to, numbers):
    for number in numbers:
        to.write(packet(number, [person()]))


def frames_in(path):
    if path.suffix == ".mp4":
        with av.open(path) as video:
            return len(list(video.decode()))
    if path.suffix == ".mcap":
        return len(list(Pipeline(path, poses=False, track=False)))
    lines = path.read_text().splitlines()
    assert lines[0].startswith("frame,") == (path.suffix == ".csv")
    return len(lines) - {".csv": 1, ".json": 2}.get(path.suffix, 0)


@pytest.mark.parametrize("creates", [False, True])
@pytest.mark.parametrize("ending", ["jsonl", "csv", "mot", "json", "mp4", "mcap"])
def test_a_file_that_is_moved_away_is_finished_and_begun_again(tmp_path, ending, creates):
    path, old = tmp_path / f"a.{ending}", tmp_path / f"old.{ending}"
    to = output(path)
    write(to, range(40))
    path.rename(old)
    if creates:
        path.touch()
    write(to, range(40, 43))
    to.close()
    assert (frames_in(old), frames_in(path), len(list(tmp_path.iterdir()))) == (40, 3, 2)


def test_a_table_that_is_emptied_in_place_gets_its_header_again(tmp_path):
    to = output(path := tmp_path / "a.csv")
    write(to, range(5))
    path.write_text("")
    write(to, range(5, 7))
    to.close()
    assert frames_in(path) == 2


def test_only_a_cap_deletes_and_only_its_own_oldest_parts(tmp_path):
    path, others = tmp_path / "a.jsonl", [tmp_path / "a.jsonl.1", tmp_path / "ab.part000001.jsonl"]
    for other in others:
        other.write_text("mine")
    for options, numbers in (({"out_max_gb": 0.001}, range(4000)), ({}, range(4000, 4500))):
        to = output(path, **options)
        for number in numbers:
            to.write(packet(0, [person(number)]))
        to.close()
        files = [*sorted(tmp_path.glob("a.part*.jsonl")), path]
        ids = [result["people"][0]["id"] for file in files for result in read_jsonl(file)]
        assert ids == list(range(ids[0], numbers.stop))
        if options:
            assert 0.8e6 < sum(file.stat().st_size for file in files) <= 1.001e6
            oldest = ids[0]
    assert ids[0] == oldest > 0 and all(other.exists() for other in others)


def test_under_a_cap_an_earlier_runs_video_counts_as_a_part(tmp_path):
    for count in (2, 3):
        to = output(tmp_path / "a.mp4", out_max_gb=1)
        write(to, range(count))
        to.close()
    found = {path.name: frames_in(path) for path in tmp_path.iterdir()}
    assert found == {"a.part000001.mp4": 2, "a.mp4": 3}


@pytest.mark.parametrize(
    ("total_gb", "options", "reserve_gb"), [(32, {}, 1), (4, {}, 0.2), (32, {"reserve_gb": 3}, 3)]
)
def test_writing_pauses_at_the_reserve(tmp_path, monkeypatch, total_gb, options, reserve_gb):
    disk = SimpleNamespace(total=total_gb * 1e9, free=reserve_gb * 1.01e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    monkeypatch.setattr(reserve, "_INTERVAL_S", 0)
    to = output(path := tmp_path / "new" / "a.jsonl", **options)
    write(to, [0])
    disk.free *= 0.98
    with pytest.raises(OSError, match=f"under {reserve_gb} GB free, which is left to the system"):
        write(to, [1])
    disk.free *= 2
    write(to, [2])
    to.close()
    assert [result["frame"] for result in read_jsonl(path)] == [0, 2]
