"""Sharing a network or a device between threads, in the order in which they ask."""

import threading
from collections import deque


class Turns:
    """A semaphore that is first come, first served: `with turns: ...`

    With the standard one, a thread that asks again at once can keep the others waiting for ever.
    """

    def __init__(self, count: int = 1) -> None:
        self._free = count
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @property
    def are_taken(self) -> bool:
        return not self._free

    def __enter__(self) -> None:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            try:
                self._changed.wait_for(lambda: self._free and self._queue[0] is ticket)
                self._free -= 1
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify_all()
