"""What the history keeps, and what it answers."""

import resource
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight import Pipeline
from kinesight.core.dates import local_time, unix_us
from kinesight.history import History, reader, writer
from kinesight.history.periods import QueryError, span_of
from kinesight.history.writer import HistoryWriter, NewEvent, SeriesKey
from kinesight.outputs.history import clock, journal
from kinesight.service.warming import without_outputs
from kinesight.settings import Settings
from tests.history.happenings import SQUARE, TRIANGLE, Camera, Scripted, knock, smoke
from tests.media import Counting, wait_until


def listed(db, **filters):
    return [(f"{e.time:%d %H:%M}", e.place, e.event) for e in History(db).events(**filters)]


def totals(db, by="day", **filters):
    counts = History(db).totals(by, **filters).counts
    return {(series.place, series.event): each for series, each in counts.items()}


def stored(db):
    return len(list(History(db, missing_ok=True).events()))


def test_events_and_totals_outlast_restarts(db):
    with Camera(history=db, camera_name="hall") as hall:
        hall.sees(knock(loud=True), knock(id=2), smoke(None), at="2027-01-01 23:59:59.999")
    with Camera(history=db, camera_name="hall") as hall:
        hall.sees(knock(id="cat"), at="2027-01-02 00:00")
    first, second, alarm, cat = History(db).events()
    assert first.time.isoformat() == "2027-01-01T23:59:59.999000+01:00" == second.time.isoformat()
    assert first[1:8] == ("hall", "call", "door", "knock", False, 1, {"loud": True})
    assert alarm[1:8] == ("hall", "alarm", None, "smoke", True, None, {})
    assert (cat.id, cat.details) == (None, {"id": "cat"})
    assert totals(db) == {(None, "smoke"): [1, 0], ("door", "knock"): [2, 1]}
    assert listed(db, day="2027-01-02") == [("02 00:00", "door", "knock")]
    assert [path.name for path in db.parent.iterdir()] == ["history.db"]


@pytest.mark.parametrize(
    ("rule", "day", "hours"),
    [
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2026-03-29", 23),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2026-10-25", 25),
        ("CST5CDT,M3.2.0/0,M11.1.0/1", "2026-03-08", 23),  # Havana, where midnight is skipped
        ("CST5CDT,M3.2.0/0,M11.1.0/1", "2026-11-01", 25),
        ("NPT-5:45", "2026-06-01", 24),
        ("LHST-10:30LHDT-11,M10.1.0,M4.1.0", "2026-04-05", 24.5),
        ("LHST-10:30LHDT-11,M10.1.0,M4.1.0", "2026-10-04", 23.5),
    ],
)
def test_days_are_local_days(db, time_zone, rule, day, hours):
    time_zone(rule)
    noon_us = unix_us(datetime.fromisoformat(f"{day} 12:00"))
    times_us = [noon_us + 300_000_000 * step for step in range(-300, 300)]
    key = SeriesKey("call", "door", "knock", False, None)
    with closing(HistoryWriter(db, "hall")) as writing:
        writing.commit(NewEvent(time_us, key) for time_us in times_us)
    events = list(History(db).events(day=day))
    assert len(events) == 12 * hours
    assert {event.time.date() for event in events} == {date.fromisoformat(day)}
    assert totals(db, day=day) == {("door", "knock"): [12 * hours]}
    by_hour = Counter((event.time.hour, event.time.utcoffset()) for event in events)
    assert totals(db, "hour", day=day) == {("door", "knock"): list(by_hour.values())}


@given(
    st.lists(st.tuples(st.integers(0, 4000), st.sampled_from("ab")), max_size=30),
    st.integers(1, 7),
    st.sampled_from(["a", ["a", "B"]]),
)
def test_pages_hold_every_event_once_and_in_order(tmp_path_factory, events, limit, place):
    db, start = tmp_path_factory.mktemp("pages") / "h.db", datetime(2027, 1, 2).astimezone()
    with closing(HistoryWriter(db, "hall")) as writing:
        writing.commit(
            NewEvent(unix_us(start) + s * 10**6, SeriesKey("call", at, "knock", False, None), id_)
            for id_, (s, at) in enumerate(events)
        )
    since, until = start + timedelta(seconds=100), start + timedelta(seconds=3000)
    wanted = sorted(
        (s, id_)
        for id_, (s, at) in enumerate(events)
        if 100 <= s < 3000 and at in ("a", "b" * (place != "a"))
    )
    asked, found, before = {"since": since, "until": until, "place": place}, [], None
    while page := History(db).latest(limit, before, **asked):
        found, before = found + page, page[-1].cursor
    assert [event.id for event in reversed(found)] == [id_ for _, id_ in wanted]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_PAGE", limit)
        assert list(History(db).events(**asked)) == found[::-1]


def test_a_crowded_millisecond_loses_nothing(db):
    with Camera(history=db) as hall:
        hall.sees(*[knock()] * 1500)
        hall.sees(*[knock()] * 1500)
    assert stored(db) == 3000


def test_a_renamed_place_keeps_its_past_whether_or_not_the_camera_runs(db):
    zones = {"door": SQUARE, "desk": TRIANGLE}
    with Camera(history=db, zones=zones, camera_name="shed") as shed:
        shed.sees(knock())
    with Camera(history=db, zones=zones) as hall:
        hall.sees(knock(), knock("desk"))
        hall.change(zones={"porch": SQUARE, "desk": TRIANGLE})
        hall.sees(knock("porch"))
        wait_until(
            lambda: hall.output.today and hall.output.today.counts["call", "porch", "knock"] == 2
        )
    with Camera(
        "2027-01-02 13:00", history=db, zones={"gate": SQUARE, "door": "0,0 9,0 9,9"}
    ) as hall:
        hall.sees(knock("gate"), knock("door"))
    assert totals(db, camera="camera") == {
        ("desk", "knock"): [1],
        ("door", "knock"): [1],
        ("gate", "knock"): [3],
    }
    assert totals(db, camera="shed") == {("door", "knock"): [1]}


def test_only_a_live_camera_deletes_and_each_has_its_own_limit(db, monkeypatch):
    monkeypatch.setattr(writer, "_PRUNE_AT_ONCE", 1)
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 0.02)
    for name, days in (("hall", 30), ("shed", 365), ("retired", 3)):
        with Camera(history=db, camera_name=name, history_days=days) as camera:
            camera.sees(knock(name), knock(name, 2), at="2025-03-01 23:59")
            camera.sees(knock(name), at="2025-03-02 00:00")
            wait_until(lambda: camera.output.today and stored(db) % 3 == 0)
    with Camera("2025-04-01 12:00", live=False, history=db, camera_name="hall") as replay:
        replay.sees()
        wait_until(lambda: replay.output.today)
    assert stored(db) == 9
    with Camera("2025-04-01 12:00", history=db, camera_name="hall") as hall:
        hall.sees()
        wait_until(lambda: stored(db) == 4 and ("retired", "knock") not in totals(db))
    assert totals(db) == {("hall", "knock"): [0, 1], ("shed", "knock"): [2, 1]}


def limits(db):
    with closing(sqlite3.connect(db)) as database:
        return dict(database.execute("SELECT * FROM cameras"))


@pytest.mark.parametrize(
    ("before", "given", "days", "left"), [(365, None, 365, 1), (365, 30, 30, 0), (7, None, 30, 0)]
)
def test_the_default_never_shortens_a_stored_limit(db, before, given, days, left):
    with closing(HistoryWriter(db, "hall")) as writing:
        key = SeriesKey("call", "door", "knock", False, None)
        writing.commit([NewEvent(unix_us(datetime(2025, 1, 1)), key)])
        writing.prune(date(2025, 1, 1), before)
        writing.prune(date(2025, 6, 1), given)
    assert (limits(db), stored(db)) == ({"hall": days}, left)


@pytest.mark.parametrize("pace", ["realtime", "loop"])
def test_a_played_file_deletes_nothing_and_sets_no_limit(db, monkeypatch, pace):
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 0.02)
    with closing(HistoryWriter(db, "camera")) as writing:
        writing.commit([NewEvent(10**15, SeriesKey("call", "door", "knock", False, None))])
        writing.prune(date(2001, 1, 1), 365)
    asked, prune = [], journal.Journal._prune
    monkeypatch.setattr(journal.Journal, "_prune", lambda *given: asked.append(prune(*given)))
    with Pipeline(Counting(2), poses=False, history=db, history_days=2, **{pace: True}) as run:
        for _ in run:
            wait_until(lambda: asked)
            break
    assert (limits(db), stored(db)) == ({"camera": 365}, 1)


@pytest.mark.parametrize("was_unset", [True, False])
def test_events_move_only_when_the_clock_is_first_set(db, was_unset):
    clock.TIMESYNC.mkdir()
    if not was_unset:
        (clock.TIMESYNC / "synchronized").touch()
    with Camera("2026-12-30 03:00", history=db) as hall:
        hall.sees(knock())
        wait_until(lambda: stored(db) == 1)
        hall.sees(knock(event="ring"))
        hall.sees(smoke(), at="2027-01-01 09:30:05")
        hall.sees(smoke(), at="2027-01-01 11:00")
    early = "01 09:30" if was_unset else "30 03:00"
    assert [time for time, *_ in listed(db)] == [early, early, "01 09:30", "01 11:00"]
    assert totals(db)["door", "ring"] == ([1] if was_unset else [1, 0, 0])


def test_commits_are_rare_but_an_alarm_does_not_wait(db, monkeypatch):
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 600)
    with Camera(history=db, live=False) as hall:
        hall.sees(knock())
        wait_until(lambda: hall.output.today)
        log = Path(f"{db}-wal").stat().st_size
        for _ in range(50):
            hall.sees(knock(), frames=2)
        assert hall.output.today.counts["call", "door", "knock"] == 51
        hall.sees(smoke())
        wait_until(lambda: stored(db) == 52)
        assert Path(f"{db}-wal").stat().st_size - log < 10 * 4096


def test_a_recording_that_is_replayed_twice_counts_once(db, tmp_path):
    stage = Scripted({1: [knock(), knock()], 2: [smoke()]})
    recording = tmp_path / "a.mcap"
    live = list(
        Pipeline(Counting(3, 0.01), poses=False, stages=[stage], out=recording, privacy=True)
    )
    for _ in range(2):
        Pipeline(recording, poses=False, history=db).run()
    times = [event.time for event in History(db).events()]
    assert len(times) == 3
    assert timedelta(0) <= live[2].time - times[2] < timedelta(milliseconds=1)


def test_a_bad_event_is_named_and_the_others_are_kept(db):
    with Camera(history=db) as hall, pytest.raises(ValueError, match=r"cannot keep .* from knocks"):
        hall.sees(knock(what=object()), smoke())
    assert listed(db) == [("02 12:00", None, "smoke")]


@contextmanager
def no_file_may_grow():
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_can_be_read_and_events_wait_for_room(db, monkeypatch):
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 0.02)
    with Camera(history=db) as hall:
        hall.sees(knock())

    def has_failed():
        try:
            hall.sees()
        except OSError as error:
            return error.filename == str(db)

    with Camera("2027-01-02 13:00", history=db) as hall:
        with no_file_may_grow():
            assert stored(db) == 1
            with suppress(OSError):
                hall.sees(smoke())
            wait_until(has_failed)
            assert stored(db) == 1
        wait_until(lambda: stored(db) == 2)
        has_failed()
        assert totals(db) == {(None, "smoke"): [1], ("door", "knock"): [1]}


def test_reserved_room_takes_thousands_of_events_without_growing(db):
    key = SeriesKey("call", "door", "knock", False, None)
    with closing(HistoryWriter(db, "hall")) as writing:
        writing.reserve_room()
        blocks = {path: path.stat().st_blocks for path in db.parent.iterdir()}
        for commit in range(300):
            time_us = 10**15 + commit * 10**8
            writing.commit(NewEvent(time_us, key, n, '{"dwell_s":1.25}') for n in range(20))
        assert blocks == {path: path.stat().st_blocks for path in db.parent.iterdir()}


def test_cameras_that_start_together_share_a_new_file(db):
    def run(name):
        stage = Scripted({frame: [knock(), smoke()] for frame in range(20)})
        Pipeline(Counting(20), poses=False, stages=[stage], history=db, camera_name=name).run()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, "abcdef"))
    assert Counter(event.camera for event in History(db).events()) == dict.fromkeys("abcdef", 40)


def test_warming_and_timing_leave_the_history_alone(db):
    assert not without_outputs(Settings.of(history=db, clip_dir=db.parent)).keeps_events


KILLED = """
import os, sys
from pathlib import Path
from kinesight.history.writer import HistoryWriter, NewEvent, SeriesKey

key = SeriesKey("call", None, "knock", False, None)

def events(first, count, dies):
    for n in range(first, first + count):
        yield NewEvent(10**15 + 1000 * n, key, n, "0" * 999)
    if dies:
        os.kill(os.getpid(), 9)

writer = HistoryWriter(Path(sys.argv[1]), "camera")
writer.commit(e._replace(details=None) for e in events(0, 10, False))
writer.commit(events(10, 5000, True))
"""


def test_a_kill_in_the_middle_of_a_commit_leaves_what_was_there(db):
    assert subprocess.run([sys.executable, "-c", KILLED, db], check=False).returncode == -9
    assert Path(f"{db}-wal").stat().st_size > 1_000_000
    assert (stored(db), totals(db)) == (10, {(None, "knock"): [10]})


def test_a_damaged_history_is_set_aside_and_a_deleted_one_begins_again(db, monkeypatch):
    monkeypatch.setattr(journal, "COMMIT_EVERY_S", 0.02)
    with Camera(history=db) as hall:
        hall.sees(knock())
    content = db.read_bytes()
    db.write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))
    with pytest.raises(ValueError, match="is damaged"):
        stored(db)
    with Camera(history=db) as hall:
        with suppress(ValueError):
            hall.sees(smoke())
        wait_until(lambda: list(db.parent.glob("*.damaged-*")) and stored(db) == 1)
        with suppress(ValueError):
            hall.sees()
        db.unlink()
        hall.sees(knock(event="ring"))
    assert listed(db) == [("02 12:00", "door", "ring")]


def test_other_files_are_refused_and_left_as_they_are(db, tmp_path):
    with Camera(history=db) as hall:
        hall.sees(knock())
    notes, other = tmp_path / "notes.txt", tmp_path / "other.db"
    notes.write_text("milk, eggs\n" * 100)
    for path, statement in ((db, "PRAGMA user_version = 3"), (other, "CREATE TABLE events (a)")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    for path, why in ((db, "format 3"), (other, "not a Kinesight"), (notes, "not a Kinesight")):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=why):
            Pipeline(Counting(1), poses=False, history=path).run()
        with pytest.raises(ValueError, match=why), Camera(history=path) as hall:
            hall.sees(smoke())
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("2027-01-02", "2027-01-02T00:00+01:00"),
        (" 2027-1-2 8:05 ", "2027-01-02T08:05+01:00"),
        ("2027-01-02t08:05:00z", "2027-01-02T08:05Z"),
        ("2027-01-02T08:05:00.5 03:00", "2027-01-02T08:05:00.500+03:00"),
        ("Yesterday", "2027-03-28T00:00+01:00"),
        ("yesterday 18:30", "2027-03-28T18:30+02:00"),
        ("7:15", "2027-03-29T07:15+02:00"),
        ("2h", "2027-03-28T22:30+02:00"),
    ],
)
def test_times_as_people_type_them(text, meaning, monkeypatch):
    now_us = unix_us(datetime.fromisoformat("2027-03-29 00:30"))
    monkeypatch.setattr("kinesight.history.periods.now_us", lambda: now_us)
    assert local_time(span_of(None, text, None).start_us) == datetime.fromisoformat(meaning)


@pytest.mark.parametrize("text", ["", "02/01/2027", "2027-02-30", "9999-12-31", "0001-01-01", "5"])
def test_other_times_are_refused(text):
    with pytest.raises(QueryError, match=r"not a time|outside the years"):
        span_of(text, None, None)
