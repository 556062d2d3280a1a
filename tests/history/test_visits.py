"""Every visit in the history has an end."""

from datetime import datetime, timedelta

import pytest

from kinesight.core.reset import Reset
from kinesight.history import History
from kinesight.outputs.history.output import HistoryOutput
from kinesight.settings import Settings
from kinesight.stages.zones import ZoneStage
from tests.history.happenings import SQUARE
from tests.media import Counting, Staged, packet, person

START = datetime(2027, 1, 2, 12).astimezone()


def watch(db, frames, *, seen=20, again_at=None, renamed_at=None):
    """One person stands in the zone for the first `seen` frames of each source."""
    settings = Settings.of(history=db, zones={"door": SQUARE})
    staged = Staged(ZoneStage(settings), settings=settings)
    output = HistoryOutput(settings, staged.fields, Counting(0))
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
