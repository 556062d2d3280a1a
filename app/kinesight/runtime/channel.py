"""The bounded queue between two threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from kinesight.core.packet import Packet

Item = TypeVar("Item")

# A waiting packet holds its pictures, so the larger they are the fewer may wait.
_WAITING_PIXELS = 10_000_000


def room_for(packet: Packet, wanted: int, *, least: int = 2) -> int:
    """How many packets like this one a channel should hold."""
    # An event takes about as many bytes as four pixels do, in all their forms.
    pixels = packet.width * packet.height + (0 if packet.events is None else 4 * len(packet.events))
    return max(least, min(wanted, _WAITING_PIXELS // max(pixels, 1)))


class Channel(Generic[Item]):
    """Either end may close it. The reader still gets what was put before that."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()
        self._closed = False

    @property
    def closed(self) -> bool:
        return self._closed

    def put(self, item: Item, capacity: int, *, wait_s: float | None = None) -> bool:
        """Return whether the item was taken: not when closed, nor when still full after waiting."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < capacity or self._closed, wait_s)
            if self._closed or len(self._items) >= capacity:
                return False
            self._items.append(item)
            self._changed.notify_all()
            return True

    def take_back(self) -> list[Item]:
        """Remove and return the items that wait."""
        with self._changed:
            items = [*self._items]
            self._items.clear()
            return items

    def close(self, *, discard: bool = False) -> int:
        """Return how many items were discarded."""
        with self._changed:
            self._closed = True
            lost = len(self._items) if discard else 0
            if discard:
                self._items.clear()
            self._changed.notify_all()
            return lost

    def keep_only(self, is_wanted: Callable[[Item], bool]) -> int:
        """Return how many items were discarded."""
        with self._changed:
            waiting, self._items = self._items, deque(filter(is_wanted, self._items))
            self._changed.notify_all()
            return len(waiting) - len(self._items)

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                item = self._items.popleft()
                self._changed.notify_all()
            yield item
