"""Keeping a camera open."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from kinesight.core.errors import describe
from kinesight.core.stats import Stats
from kinesight.settings.live import LiveSettings
from kinesight.sources.live.mailbox import Mailbox
from kinesight_drivers.camera import LoginRefusedError, Request, Timeouts

Item = TypeVar("Item")

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 1.0
_SLOW_START_S = 5.0
"""What a camera gets to power up in, until we know how long it takes."""
_ATTEMPTS_PER_SLOW_START = 20
"""It may have become slower, so now and then it gets that long again."""
_FIRST_LOGIN_PAUSE_S = 300.0
_LONGEST_LOGIN_PAUSE_S = 3600.0
_WAKE_S = 0.1
_log = logging.getLogger(__name__)


@dataclass
class Link:
    """What other threads may know and ask of a camera that is being kept open."""

    name: str
    retry: threading.Event = field(default_factory=threading.Event)
    cause: str = ""
    """Of the last failure."""
    failing_s: float = 0.0
    """How long it has been tried in vain. 0 once it has worked."""


def reopening(
    link: Link,
    driver: Callable[[Request], Generator[Item, None, None]],
    settings: LiveSettings,
    mailbox: Mailbox,
    stats: Stats,
    *,
    sets_pace: bool,
) -> Generator[Item, None, None]:
    """Yield what the driver does, through any outages, until it ends or the mailbox closes.

    Unless it is waited for, a camera that has never worked is an error: it may be mistyped.
    """
    usual_start_s: float | None = None
    pause_s, causes = _FIRST_PAUSE_S, set[str]()
    login_pause_s, began_at = _FIRST_LOGIN_PAUSE_S, time.monotonic()
    for attempt in count(1):
        opened_at, started = time.monotonic(), False
        request = _request(settings, usual_start_s if attempt % _ATTEMPTS_PER_SLOW_START else None)
        link.retry.clear()
        try:
            with closing(driver(request)) as items:
                for item in items:
                    if mailbox.closed.is_set():
                        return
                    if not started:
                        if causes:
                            _log.info("%s is back", link.name)
                        usual_start_s, started = time.monotonic() - opened_at, True
                        pause_s, causes = _FIRST_PAUSE_S, set()
                        login_pause_s, link.failing_s = _FIRST_LOGIN_PAUSE_S, 0.0
                    yield item
            return
        except (OSError, RuntimeError, ValueError) as error:
            if usual_start_s is None and not settings.wait_for_camera:
                raise
            link.cause, is_refused = describe(error), isinstance(error, LoginRefusedError)
        if usual_start_s is None:
            link.failing_s = time.monotonic() - began_at
        if not causes:
            stats.failed("camera")
        if is_refused:
            plan = f"in {login_pause_s / 60:g} minutes, as cameras lock out repeated wrong logins"
            wait_s, login_pause_s = login_pause_s, min(2 * login_pause_s, _LONGEST_LOGIN_PAUSE_S)
        else:
            plan = "until it works"
            # An attempt that timed out has already been the pause.
            wait_s = max(_FIRST_PAUSE_S, opened_at + pause_s - time.monotonic())
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        if (is_refused or link.cause not in causes) and not mailbox.closed.is_set():
            causes.add(link.cause)
            _log.warning("%s; trying again %s", link.cause, plan)
        if not _pause(link, wait_s, mailbox, sets_pace=sets_pace):
            return


def _pause(link: Link, seconds: float, mailbox: Mailbox, *, sets_pace: bool) -> bool:
    """Wait, or until a retry is asked for. False if the mailbox has closed."""
    until_s = time.monotonic() + seconds
    while (left_s := until_s - time.monotonic()) > 0 and not link.retry.is_set():
        if sets_pace:
            mailbox.report_waiting(link.name)
        if mailbox.closed.wait(min(left_s, _WAKE_S)):
            break
    return not mailbox.closed.is_set()


def _request(settings: LiveSettings, usual_start_s: float | None) -> Request:
    """A stream begun on a loose cable may never recover, so reopening must not wait long on it."""
    start_s = _SLOW_START_S if usual_start_s is None else min(2 * usual_start_s, _SLOW_START_S)
    timeouts = Timeouts(max(start_s, settings.camera_timeout_s), settings.camera_timeout_s)
    whole_view = settings.camera_size is None
    return Request(
        settings.camera_size_px, settings.camera_fps, timeouts, whole_view, settings.camera_ca
    )
