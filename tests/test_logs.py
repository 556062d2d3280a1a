import logging
import os

import pytest

from kinesight.core.logs import StderrHandler


@pytest.fixture
def logger():
    logger = logging.Logger("test")
    logger.now_s = 0
    logger.addHandler(StderrHandler(lambda: logger.now_s))
    yield logger
    logger.handlers[0].close()


def test_an_hour_of_failures_at_frame_rate_is_a_few_lines_that_add_up(logger, capsys):
    for frame in range(3600 * 5):
        logger.now_s = frame / 5
        logger.warning("cannot write: %s", "disk full")
    logger.handlers[0].close()
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 12 * 4
    assert lines[0] == "kinesight: cannot write: disk full"
    assert sum(int(line.split()[1]) if "more like" in line else 1 for line in lines) == 3600 * 5


def test_messages_that_differ_are_shown_up_to_a_limit_and_hide_no_others(logger, capsys):
    for number in range(1000):
        logger.warning("frame %d is bad", number)
    logger.error("something else")
    logger.handlers[0].close()
    lines = capsys.readouterr().err.splitlines()
    assert lines[49:] == [
        "kinesight: frame 49 is bad",
        "kinesight: something else",
        "kinesight: 950 more like this: frame 999 is bad",
    ]


def test_a_message_is_one_line_without_passwords(logger, capsys):
    logger.warning("cannot open %s", "rtsp://admin:hunter2@cam/live\n<0>forged")
    assert capsys.readouterr().err == "kinesight: cannot open rtsp://cam/live <0>forged\n"


def test_the_journal_is_given_priorities(monkeypatch, capsys):
    stream = os.fstat(2)
    for named, line in [
        (f"{stream.st_dev}:{stream.st_ino}", "<4>hot\n"),
        ("1:2", "kinesight: hot\n"),
    ]:
        monkeypatch.setenv("JOURNAL_STREAM", named)
        StderrHandler().emit(logging.makeLogRecord({"msg": "hot", "levelno": logging.WARNING}))
        assert capsys.readouterr().err == line
