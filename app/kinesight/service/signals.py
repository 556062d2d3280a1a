"""Signals as a queue, so that they are acted on between steps and never inside one."""

import os
import queue
import signal


class Signals:
    """Until the first `wait` nothing has begun, so SIGTERM and SIGINT end the process at once."""

    def __init__(self) -> None:
        # Unlike locks, this queue may be used from inside a handler.
        self._received: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._is_heard = False
        numbers = signal.SIGTERM, signal.SIGINT, signal.SIGHUP
        for number in numbers:
            signal.signal(number, self._receive)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # The program's start holds them back.

    def wait(self, seconds: float) -> int | None:
        """The next signal's number, or None after the time or a call of `wake`."""
        self._is_heard = True
        try:
            return self._received.get(timeout=seconds)
        except queue.Empty:
            return None

    def wake(self) -> None:
        self._received.put(None)

    def _receive(self, number: int, _frame: object) -> None:
        if number != signal.SIGHUP and not self._is_heard:
            os._exit(0)
        self._received.put(number)
