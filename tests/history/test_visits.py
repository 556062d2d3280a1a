"""Every visit in the history has an end."""

import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from kinesight.core.reset import Reset
from kinesight.history import History, runs
from kinesight.outputs.history import output as output_module
from kinesight.outputs.history.output import HistoryOutput
from kinesight.settings import Settings
from kinesight.sources.live import as_camera
from kinesight.stages.zones import ZoneStage
from tests.history.happenings import SQUARE
from tests.media import Counting, Staged, packet, person

START = datetime(2027, 1, 2, 12).astimezone()


def watch(db, frames, *, seen=20, again_at=None, renamed_at=None):
    """One person stands in the zone for the first `seen` frames of each source."""
    settings = Settings.of(history=db, zones={"door": SQUARE})
    staged = Staged(ZoneStage(settings), settings=settings)
    output = HistoryOutput(settings, [Counting(0)])
    for number in range(frames):
        index = number % (again_at or frames)
        each = packet(index, [person(7)] if index < seen else [])
        if number == again_at:
            each.reset = Reset.NEW_SOURCE
        if number == renamed_at:
            staged.settings = Settings.of(settings, zones={"porch": SQUARE})
        each = staged(each)
        each.time = START + timedelta(milliseconds=40 * number)
        output.write(each)
    output.close()
    events = sorted(History(db).events(), key=lambda event: event.time)
    return [
        (e.place, e.event, e.id, round((e.time - START).total_seconds(), 2), e.details["dwell_s"])
        for e in events
    ]


ENTER, LEAVE = ("door", "enter", 7, 0.28, 0.28), ("door", "leave", 7, 0.76, 0.76)


@pytest.mark.parametrize("frames", [20, 30])
def test_an_open_visit_ends_when_the_person_was_last_seen(db, frames):
    assert watch(db, frames) == [ENTER, LEAVE]
    assert watch(db, frames) == [ENTER, LEAVE]  # A second replay adds nothing.


def test_each_source_s_visits_end_with_it(db):
    later = [("door", "enter", 7, 1.08, 0.28), ("door", "leave", 7, 1.56, 0.76)]
    assert watch(db, 40, again_at=20) == [ENTER, LEAVE, *later]


@pytest.mark.parametrize("frames", [20, 60])
def test_a_visit_ends_once_under_its_zone_s_new_name(db, frames):
    found = [event[:2] for event in watch(db, frames, renamed_at=10)]
    assert found == [("porch", "enter"), ("porch", "leave")]


def people_at(index):
    """Three visits: the second overlaps the first, and the third begins late."""
    stays = {0: (10, 120), 1: (60, 200), 2: (250, 280)}
    return [number for number, (begin, end) in stays.items() if begin <= index < end]


def replay(db, start, end, *, live=False, zones=("door",), shape=SQUARE, source="a", closes=True):
    """As in a real replay, ids count from the first person whom this run sees."""
    settings = Settings.of(history=db, zones=dict.fromkeys(zones, shape))
    staged, ids = Staged(ZoneStage(settings), settings=settings), {}
    output = HistoryOutput(settings, [Counting(0, 0 if live else None)])
    for index in range(start, end):
        people = [person(ids.setdefault(n, len(ids) + 1), x=30 * n) for n in people_at(index)]
        each = staged(packet(index, people))
        each.source, each.time = source, START + timedelta(milliseconds=40 * index)
        output.write(each)
    if closes:
        output.close()
    else:  # What had been committed is all that a crash leaves.
        output._journal.close()


def content(db, **filters):
    events = [(e.time, e.event, e.id, e.details) for e in History(db).events(**filters)]
    totals = History(db).totals(**filters).counts
    assert {s.event: sum(n) for s, n in totals.items()} == Counter(each[1] for each in events)
    return events


def counts(db, **filters):
    return Counter(each[1] for each in content(db, **filters))


@pytest.mark.parametrize("part", [(0, 100), (0, 340), (100, 340), (100, 150), (130, 260)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_part_and_the_whole_of_a_recording_give_what_the_whole_gives(db, tmp_path, part, order):
    replay(tmp_path / "whole.db", 0, 340)
    for times in [part, (0, 340)][::order]:
        replay(db, *times)
    assert content(db) == content(tmp_path / "whole.db")
    assert counts(db) == {"enter": 3, "leave": 3}


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_parts_count_each_visit_once(db, order):
    for times in [(0, 160), (100, 340)][::order]:
        replay(db, *times)
    assert counts(db) == {"enter": 3, "leave": 3}


@pytest.mark.parametrize("shape", ["0,0 0.4,0 0.4,1 0,1", "0,0 3,0 3,3"], ids=["fewer", "nobody"])
def test_the_newest_replay_replaces_an_equal_one(db, tmp_path, caplog, shape):
    caplog.set_level("INFO")
    replay(db, 0, 340, zones=["door", "other"])
    before = content(db, place="door")
    for path in (db, tmp_path / "fresh.db"):
        replay(path, 0, 340, shape=shape)
    assert before != content(db, place="door") == content(tmp_path / "fresh.db")
    assert counts(db, place="other") == {"enter": 3, "leave": 3}
    assert caplog.messages == ["replaced 6 event(s) of an earlier run over the same part"]


@pytest.mark.parametrize(
    ("motion_only", "options", "extras", "left"),
    [
        (False, {}, {}, 0),
        (False, {"poses": False}, {}, 6),
        (False, {"track": False}, {}, 6),
        (True, {}, {"movers": []}, 0),
        (True, {"movers": False}, {}, 6),
    ],
)
def test_a_replay_replaces_only_what_it_looked_for(db, motion_only, options, extras, left):
    def play(options, extras_at, people_at):
        settings = Settings.of(history=db, zones={"door": SQUARE}, **options)
        staged = Staged(ZoneStage(settings), settings=settings)
        staged.fields = staged.fields.variant(motion_only=motion_only)
        with closing(HistoryOutput(settings, [Counting(0)])) as output:
            for index in range(340):
                each = packet(index, [person(n + 1) for n in people_at(index)])
                each.extras, each.time = extras_at(index), START + timedelta(seconds=index / 25)
                output.write(staged(each))
        return counts(db).total()

    def movers(index):
        return {"movers": [{"id": n + 1, "box": [9, 9, 9, 9]} for n in people_at(index)]}

    assert play({}, movers, people_at) == 6
    assert play(options, lambda _: dict(extras), lambda _: []) == left


def test_the_log_says_when_a_replay_s_own_events_are_left_out(db, caplog):
    caplog.set_level("INFO")
    replay(db, 0, 340)
    replay(db, 0, 100)
    assert "left 4 event(s) out of the history, which keeps those of a run that" in caplog.text


def test_a_video_is_the_same_under_any_path_and_differs_from_its_namesake(
    db, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for folder, film in {"door": b"one", "copy": b"one", "hall": b"another"}.items():
        Path(folder).mkdir()
        Path(folder, "a.mp4").write_bytes(film)
    for source in ("door/a.mp4", str(tmp_path / "door/a.mp4"), "copy/a.mp4"):
        replay(db, 0, 100, source=source)
    assert counts(db) == {"enter": 2, "leave": 2}
    replay(db, 0, 100, source="hall/a.mp4")
    assert counts(db) == {"enter": 4, "leave": 4}


def test_a_replay_takes_nothing_from_a_live_run_and_adds_only_what_is_new(db):
    replay(db, 30, 340, live=True)
    before = content(db)
    replay(db, 40, 340, zones=["door", "new"])
    assert content(db, place="door") == before
    assert counts(db, place="new") == {"enter": 3, "leave": 3}
    replay(db, 0, 340, source="another camera's video")
    assert counts(db, place="door") == {"enter": 6, "leave": 6}


def test_the_next_start_ends_the_visits_that_a_crash_left_open(db, monkeypatch):
    monkeypatch.setattr(output_module, "_PROGRESS_EVERY_US", 1_000_000)
    replay(db, 0, 115, live=True, closes=False)
    replay(db, 300, 310)  # For all that a replay knows, the camera is still running.
    assert counts(db) == {"enter": 2}
    for _ in range(2):
        replay(db, 300, 310, live=True, zones=["porch"])
        assert counts(db, place="porch") == {"enter": 2, "leave": 2}
    for time, event, *_ in content(db)[2:]:
        assert event == "leave" and 3.6 <= (time - START).total_seconds() <= 4.6


@pytest.mark.parametrize(("is_running", "leaves"), [(True, 0), (False, 2)])
def test_a_looped_file_ends_no_visit_of_a_camera_that_runs(db, monkeypatch, is_running, leaves):
    replay(db, 0, 115, live=True, closes=False)
    monkeypatch.setattr(runs, "_exists", lambda _: is_running)
    settings = Settings.of(history=db, loop=True)
    with closing(HistoryOutput(settings, [as_camera(Counting(1), settings, None)])) as output:
        output.write(packet())
    assert counts(db) == Counter(enter=2, leave=leaves)


def test_a_replay_that_was_killed_is_finished_by_the_next(db, tmp_path):
    code = f"from {__name__} import replay; replay({str(db)!r}, 0, 115, closes=False)"
    moved = f"import {__name__} as it; it.START = it.datetime.fromisoformat('{START}'); "
    subprocess.run([sys.executable, "-c", moved + code], check=True, cwd=Path(__file__).parents[2])
    assert counts(db) == {"enter": 2}
    replay(db, 0, 340)
    replay(tmp_path / "whole.db", 0, 340)
    assert content(db) == content(tmp_path / "whole.db")


def test_format_1_is_read_as_it_is_and_upgraded_by_a_writer(db):
    replay(db, 0, 100)
    before = content(db)
    with closing(sqlite3.connect(db)) as database:
        database.executescript(
            "ALTER TABLE events DROP run; ALTER TABLE events DROP age_ms; DROP TABLE runs; "
            "PRAGMA user_version = 1"
        )
    stored = db.read_bytes()
    assert content(db) == before and db.read_bytes() == stored
    replay(db, 0, 340)
    assert content(db)[:4] == before and counts(db) == {"enter": 3, "leave": 3}
