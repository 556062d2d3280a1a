import time

import pytest

from kinesight.outputs.history import clock, journal


@pytest.fixture
def time_zone(monkeypatch):
    def choose(rule):
        monkeypatch.setenv("TZ", rule)
        time.tzset()

    yield choose
    monkeypatch.undo()
    time.tzset()


@pytest.fixture(autouse=True)
def berlin_with_a_set_clock(time_zone, monkeypatch, tmp_path):
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    monkeypatch.setattr(clock, "TIMESYNC", tmp_path / "timesync")
    monkeypatch.setattr(journal, "URGENT_COMMIT_EVERY_S", 0.01)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "state" / "history.db"
