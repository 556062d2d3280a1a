"""Logging for every command: one line a message, no passwords, and no floods."""

import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Callable

from kinesight_drivers.urls import redact

_PACKAGES = ("kinesight", "kinesight_drivers", "kinesight_models", "kinesight_tools")
_WINDOW_S = 300
_MAX_SAME = 3
_MAX_ALIKE = 50
"""Lines from one place in the code that differ, such as by a file's name."""
_SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class StderrHandler(logging.Handler):
    """Holds back repeats, and says how many there were when their five minutes are over."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._window_ends = 0.0
        self._to_journal = _stderr_is_journal()
        self._shown: Counter[object] = Counter()
        self._held: dict[object, tuple[int, int, str]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._clock() >= self._window_ends:
                self._sum_up()
            text, place = _text(record), (record.pathname, record.lineno)
            if self._shown[text] < _MAX_SAME and self._shown[place] < _MAX_ALIKE:
                self._shown.update((text, place))
                self._write(record.levelno, text)
            else:
                count = self._held[place][0] if place in self._held else 0
                self._held[place] = count + 1, record.levelno, text
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        self._sum_up()
        super().close()

    def _sum_up(self) -> None:
        held, self._held = self._held, {}
        self._shown.clear()
        self._window_ends = self._clock() + _WINDOW_S
        for count, level, text in held.values():
            self._write(level, f"{count} more like this: {text}")

    def _write(self, level: int, text: str) -> None:
        prefix = f"<{_SYSLOG_PRIORITIES.get(level, 2)}>" if self._to_journal else "kinesight: "
        # Looked up each time, because a progress bar takes the stream over while it shows.
        sys.stderr.write(f"{prefix}{text}\n")


def log_to_stderr() -> None:
    logging.basicConfig(handlers=[StderrHandler()])
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


def _text(record: logging.LogRecord) -> str:
    text = " ".join(record.getMessage().splitlines())
    if record.exc_info and os.environ.get("KINESIGHT_DEBUG"):
        text += "\n" + logging.Formatter().formatException(record.exc_info)
    return redact(text)


def _stderr_is_journal() -> bool:
    """The variable is inherited by programs whose stderr is not, so it names the stream."""
    if not (journal := os.environ.get("JOURNAL_STREAM")):
        return False
    stream = os.fstat(2)
    return journal == f"{stream.st_dev}:{stream.st_ino}"
