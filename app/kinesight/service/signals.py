"""Signals as a queue, so that they are acted on between steps and never inside one."""

import queue
import signal


class Signals:
    def __init__(self) -> None:
        # Unlike locks, this queue may be used from inside a handler.
        self._received: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        numbers = signal.SIGTERM, signal.SIGINT, signal.SIGHUP
        for number in numbers:
            signal.signal(number, lambda number, _frame: self._received.put(number))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # The program's start holds them back.

    def wait(self, seconds: float) -> int | None:
        """The next signal's number, or None after the time or a call of `wake`."""
        try:
            return self._received.get(timeout=seconds)
        except queue.Empty:
            return None

    def wake(self) -> None:
        self._received.put(None)
