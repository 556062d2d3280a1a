"""Keeping a camera open."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from kinesight.errors import describe
from kinesight.pipeline.live.mailbox import Mailbox
from kinesight.pipeline.stats import Stats

Item = TypeVar("Item")

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 1.0
_log = logging.getLogger(__name__)


def reopening(
    name: str,
    driver: Callable[[], Generator[Item, None, None]],
    mailbox: Mailbox,
    stats: Stats,
    *,
    patient: bool,
    sets_pace: bool,
) -> Generator[Item, None, None]:
    """Yield what the driver does, through any number of outages, until the mailbox closes.

    Unless `patient`, a camera that has never worked is an error: it is most likely mistyped.
    """
    pause_s, causes = _FIRST_PAUSE_S, set[str]()
    while not mailbox.closed.is_set():
        try:
            with closing(driver()) as items:
                for item in items:
                    if mailbox.closed.is_set():
                        return
                    if causes:
                        _log.info("%s is back", name)
                        causes.clear()
                    pause_s, patient = _FIRST_PAUSE_S, True
                    yield item
        except (OSError, RuntimeError, ValueError) as error:
            if not patient:
                raise
            if not causes:
                stats.failed("camera")
            if (cause := describe(error)) not in causes and not mailbox.closed.is_set():
                causes.add(cause)
                _log.warning("%s; trying again until it works", cause)
        if sets_pace:
            mailbox.excuse(name)
        mailbox.closed.wait(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
