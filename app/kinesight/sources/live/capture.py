"""The capture loop's threads."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.stats import Stats
from kinesight.sources.live.mailbox import Mailbox

_RELEASE_S = 0.5
"""How long to wait for devices to close. A stalled one can hang in the kernel."""


class LiveSource(Source):
    """Captures on threads of its own, so that a slow reader loses frames and not time."""

    live = True

    def __init__(self, name: str, stats: Stats) -> None:
        self.name = name
        self._stats = stats
        self._mailbox = Mailbox(stats)

    @abstractmethod
    def _feeders(self, mailbox: Mailbox, start_us: int) -> Sequence[Callable[[], None]]:
        """Functions that fill the mailbox until it closes. The first to end closes it."""

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        mailbox = self._mailbox
        threads = [
            threading.Thread(target=_feed, args=(feeder, mailbox), name="capture", daemon=True)
            for feeder in self._feeders(mailbox, start_us)
        ]
        for thread in threads:
            thread.start()
        try:
            yield from mailbox
        finally:
            mailbox.close()
            deadline = time.monotonic() + _RELEASE_S
            for thread in threads:
                thread.join(deadline - time.monotonic())
            self._stats.waiting_for = None
            self._mailbox = Mailbox(self._stats)

    def interrupt(self) -> None:
        self._mailbox.close()


def _feed(feeder: Callable[[], None], mailbox: Mailbox) -> None:
    try:
        feeder()
    except Exception as error:
        mailbox.close(error)
    finally:
        mailbox.close()
