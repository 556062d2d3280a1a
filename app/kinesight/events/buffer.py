"""An array of events that grows."""

from kinesight_drivers.events.file import BLOCK_EVENTS
from kinesight_drivers.events.layout import Events, Words, as_words, from_words, new_words


class EventBuffer:
    """Gathers blocks into one array. A block decoded into memory from `room` is not copied."""

    def __init__(self, expected: int) -> None:
        self._words = new_words(expected + 2 * BLOCK_EVENTS)
        self._count = 0

    def room(self, count: int) -> Words:
        """Memory for the next `count` events. They become part of the buffer only after `add`."""
        end = self._count + count
        if end > len(self._words):
            grown = new_words(2 * end)
            grown[: self._count] = self._words[: self._count]
            self._words = grown
        return self._words[self._count : end]

    def add(self, events: Events) -> None:
        self.room(len(events))[:] = as_words(events)  # NumPy skips a copy onto itself
        self._count += len(events)

    def events(self) -> Events:
        words = self._words[: self._count]
        is_wasteful = self._count < BLOCK_EVENTS // 2
        return from_words(words.copy() if is_wasteful else words)
