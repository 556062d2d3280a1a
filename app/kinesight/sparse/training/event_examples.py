"""Recordings as examples: windows that may end at any moment, as a stream's do."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from kinesight.events.windows import shifted
from kinesight.sparse.inputs.events import EventEncoding, Recording
from kinesight.sparse.model import Model
from kinesight.sparse.stream import EventLabeller
from kinesight.sparse.training.augment import MAX_SPEED_UP, vary_events
from kinesight.sparse.training.class_files import Spool, Spooled
from kinesight.sparse.training.dataset import Encoded, Example
from kinesight.sparse.training.metrics import Scores
from kinesight_drivers.events.layout import Events, join

_SCORED_WINDOWS = 7
"""Windows scored in each example. Seven divides no usual number of bins, so bin edges vary."""
_SETTLING_WINDOWS = 2
_LEAD_WINDOWS = 1.5
"""How much of what came before an example is read with it."""


@dataclass
class EventExample(Example):
    """A stretch of a recording, about one window long, in which windows end."""

    encoding: EventEncoding
    label: int
    size: tuple[int, int]
    read: Callable[[], Events]
    """Reads its events, together with those that lead up to it."""
    start_us: int
    duration_us: int
    is_first: bool
    """Whether the recording begins with it, so that nothing leads up to it."""
    others: Sequence["EventExample"] = field(default=(), repr=False)
    """The examples that may come before it in a stream."""

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        return Encoded(self.encoding.encode(self.window(rng, augment)), np.array([self.label]))

    def window(self, rng: Generator, augment: bool) -> Recording:
        """The events that lead up to a random moment."""
        events, least = self._stream(rng)
        # Past the end, so that the window with a whole short recording is a common one.
        end_us = math.ceil(self.duration_us * min(rng.uniform(least, 1.15), 1))
        events = _between(events, end_us - MAX_SPEED_UP * self.encoding.window_us, end_us)
        recording = Recording(events, self.size, -int(rng.integers(self.encoding.bin_us)))
        return vary_events(recording, rng) if augment else recording

    def _stream(self, rng: Generator) -> tuple[Events, float]:
        """The events, preceded at random by themselves, by silence or by another example.

        Also returns the share of the example that a window must reach to count as its class.
        """
        chance = rng.random()
        if not self.is_first or chance < 0.55:
            return self._repeated(gap_us=int(rng.integers(self.encoding.bin_us))), 0
        other = self.others[int(rng.integers(len(self.others)))] if self.others else self
        if chance < 0.8 or other.size != self.size:
            return self._events(), 0.3
        return join([shifted(other._events(), -other.duration_us), self._events()]), 0.6

    def score(self, model: Model, scores: Scores) -> None:
        """Play it to the labeller, which first has time to settle."""
        events, labeller = self._repeated(gap_us=0), EventLabeller(model, self.size)
        step_us = self.duration_us / _SCORED_WINDOWS
        start_us = -_LEAD_WINDOWS * self.encoding.window_us
        for step in range(1 - _SETTLING_WINDOWS, _SCORED_WINDOWS + 1):
            end_us = math.ceil(step * step_us)
            answer = labeller(_between(events, start_us, end_us), end_us)
            start_us = end_us
            if step > 0:
                scores.add([self.label], [int(answer.probabilities.argmax()) if answer else -1])

    def _events(self) -> Events:
        """With the stretch's start at time 0."""
        return shifted(self.read(), -self.start_us)

    def _repeated(self, gap_us: int) -> Events:
        """The events. A recording's first stretch has nothing before it, so it is repeated."""
        events = self._events()
        if not self.is_first:
            return events
        # A recording of an instant is not repeated thousands of times.
        period_us = max(self.duration_us + gap_us, self.encoding.bin_us)
        repeats = math.ceil(_LEAD_WINDOWS * self.encoding.window_us / period_us)
        return join([shifted(events, -back * period_us) for back in range(repeats, -1, -1)])


def _between(events: Events, start_us: float, end_us: float) -> Events:
    first, last = np.searchsorted(events["t"], [math.floor(start_us), math.ceil(end_us)])
    return events[first:last]


def event_examples(
    encoding: EventEncoding, label: int, recording: Spooled, spool: Spool
) -> Iterator[EventExample]:
    """The recording cut into equal stretches, leaving out those without events."""
    times = np.ascontiguousarray(spool.read(recording.span)["t"])
    count = max(round(recording.duration_us / encoding.window_us), 1)
    edges = [int(times[0]) + recording.duration_us * part // count for part in range(count + 1)]
    size, lead_us = recording.size_beside(encoding.sensor), int(_LEAD_WINDOWS * encoding.window_us)
    for start_us, end_us in pairwise(edges):
        lead, first, last = np.searchsorted(times, [start_us - lead_us, start_us, end_us]).tolist()
        if first < last:
            read = partial(spool.read, recording.span[lead:last])
            yield EventExample(encoding, label, size, read, start_us, end_us - start_us, not first)
