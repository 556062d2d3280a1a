"""Keeping a camera open."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import count
from typing import TypeVar

from kinesight.core.errors import describe
from kinesight.core.stats import Stats
from kinesight.settings.live import LiveSettings
from kinesight.sources.live.mailbox import Mailbox
from kinesight_drivers.camera import Request, Timeouts

Item = TypeVar("Item")

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 1.0
_SLOW_START_S = 5.0
"""What a camera gets to power up in, until we know how long it takes."""
_ATTEMPTS_PER_SLOW_START = 20
"""It may have become slower, so now and then it gets that long again."""
_log = logging.getLogger(__name__)


def reopening(
    name: str,
    driver: Callable[[Request], Generator[Item, None, None]],
    settings: LiveSettings,
    mailbox: Mailbox,
    stats: Stats,
    *,
    sets_pace: bool,
) -> Generator[Item, None, None]:
    """Yield what the driver does, through any number of outages, until the mailbox closes.

    Unless it is waited for, a camera that has never worked is an error: it may be mistyped.
    """
    usual_start_s: float | None = None
    pause_s, causes = _FIRST_PAUSE_S, set[str]()
    for attempt in count(1):
        opened_at, started = time.monotonic(), False
        request = _request(settings, usual_start_s if attempt % _ATTEMPTS_PER_SLOW_START else None)
        try:
            with closing(driver(request)) as items:
                for item in items:
                    if mailbox.closed.is_set():
                        return
                    if not started:
                        if causes:
                            _log.info("%s is back", name)
                        usual_start_s, started = time.monotonic() - opened_at, True
                        pause_s, causes = _FIRST_PAUSE_S, set()
                    yield item
        except (OSError, RuntimeError, ValueError) as error:
            if usual_start_s is None and not settings.wait_for_camera:
                raise
            if not causes:
                stats.failed("camera")
            if (cause := describe(error)) not in causes and not mailbox.closed.is_set():
                causes.add(cause)
                _log.warning("%s; trying again until it works", cause)
        if sets_pace:
            mailbox.report_waiting(name)
        # An attempt that timed out has already been the pause.
        if mailbox.closed.wait(max(_FIRST_PAUSE_S, opened_at + pause_s - time.monotonic())):
            return
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


def _request(settings: LiveSettings, usual_start_s: float | None) -> Request:
    """A stream begun on a loose cable may never recover, so reopening must not wait long on it."""
    start_s = _SLOW_START_S if usual_start_s is None else min(2 * usual_start_s, _SLOW_START_S)
    timeouts = Timeouts(max(start_s, settings.camera_timeout_s), settings.camera_timeout_s)
    return Request(settings.camera_size_px, settings.camera_fps, timeouts)
