"""Videos that have no date."""

from datetime import datetime, timedelta

import pytest

from kinesight import Pipeline, Stage
from kinesight.core.dates import unix_us
from kinesight.history import History
from kinesight.outputs.history import clock
from kinesight.outputs.history.output import HistoryOutput
from kinesight.settings import Settings
from kinesight.sources.live import as_camera
from tests.history.happenings import SQUARE, Scripted, knock, smoke
from tests.media import Counting, Staged, numbered, packet, write_video

NOON = datetime.fromisoformat("2027-01-02 12:00+01:00")
KNOCKS = {frame: [knock(id=frame)] for frame in (0, 20, 49)}


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a.mp4", [numbered(number) for number in range(50)], rate=25)


def run(db, *sources, script=KNOCKS, **options):
    stages, zones = [Scripted(script)], {"door": SQUARE}
    Pipeline(*sources, poses=False, stages=stages, zones=zones, history=db, **options).run()
    ids = sorted(event.id for event in History(db).events())
    assert len(ids) == sum(map(sum, History(db).totals().counts.values()))
    return ids


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "parts",
    [
        [{}, {}],
        [{}, {"start": 0.5}],
        [{"end": 1}, {"start": 0.5}],
        [{"end": 0.5}, {"start": 0.5}],
    ],
)
def test_each_part_counts_once(db, video, parts, order):
    assert [run(db, video, **part) for part in parts[::order]][-1] == [0, 20, 49]


def test_the_newer_run_replaces_the_older_of_the_same_camera(db, video):
    run(db, video)
    run(db, video, script={1: [knock(id=1)]}, camera_name="shed")
    assert run(db, video, script={7: [knock(id=7)]}) == [1, 7]
    assert run(db, video, script={}) == [1]


def test_other_content_under_the_same_name_and_size_counts_too(db, video):
    for ending in (b"a", b"b"):
        copy = db.parent.with_name("copy.mp4")
        copy.write_bytes(video.read_bytes() + b"\0\0\0\x09free" + ending)
        ids = run(db, copy, end=0.5)
    assert ids == [0, 0]


def test_frames_that_come_from_no_file_always_count(db):
    assert [run(db, Counting(1)) for _ in range(2)] == [[0], [0, 0]]


@pytest.mark.parametrize(
    ("options", "count"),
    [({"realtime": True}, 1), ({"realtime": True, "filmed_at": NOON}, 1), ({"loop": True}, 2)],
)
def test_a_played_file_counts_once_unless_it_is_looped(db, video, options, count):
    settings, file = Settings.of(history=db, **options), Counting(1)
    file.name, file.paths = "a.mp4", [video]
    for hours in range(2):
        staged = Staged(Scripted(KNOCKS), settings=settings)
        output = HistoryOutput(settings, [as_camera(file, settings, None)])
        played = staged(packet())
        played.captured_ns, played.time = 1, settings.filmed_at or NOON + timedelta(hours=hours)
        output.write(played)
        output.close()
    assert len(list(History(db).events())) == count


def test_no_event_is_dated_in_the_future(db, video, monkeypatch):
    monkeypatch.setattr(clock, "now_us", lambda: unix_us(NOON))
    other = video.with_name("b.mp4")
    other.write_bytes(video.read_bytes())
    run(db, video, other, start=0.8)
    ages_s = [(NOON - event.time).total_seconds() for event in History(db).events()]
    assert ages_s == [2.4, 1.24, 1.24, 0.08]


class Declaring(Stage):
    """Declares the lists and fills none, as a recording does for a stage that is now off."""

    fields = Scripted.fields

    def __call__(self, packet):
        pass


@pytest.mark.parametrize("filmed_at", [None, NOON])
def test_a_list_that_is_only_declared_replaces_nothing(db, video, filmed_at):
    run(db, video, script={3: [smoke(id=3)]}, filmed_at=filmed_at)
    Pipeline(video, poses=False, stages=[Declaring()], history=db, filmed_at=filmed_at).run()
    assert [event.id for event in History(db).events()] == [3]
    assert run(db, video, script={}, filmed_at=filmed_at) == []
