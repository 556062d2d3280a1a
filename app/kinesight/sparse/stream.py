"""Labels for a stream: steady from one window to the next, and absent when unsure."""

import math

import numpy as np

from kinesight.settings.sparse import LABEL_THRESHOLD
from kinesight.sparse.inputs.events import EventWindow
from kinesight.sparse.model import Model, Prediction
from kinesight_drivers.events.layout import Events

_STEADY_SHARE = 1 / 6
"""Answers are averaged over this share of the time that the model sees at once."""
_KEEP_SHARE = 0.8
"""A label stays until its score falls below this share of the threshold, so it cannot flicker."""


class SteadyLabel:
    """Averages a model's answers over time, and names the best class once it is likely enough."""

    def __init__(
        self, model: Model, threshold: float = LABEL_THRESHOLD, steady_ms: float | None = None
    ) -> None:
        encoding = model.encoding
        if encoding.kind == "clouds":
            raise ValueError("a model of clouds labels points, not a stream")
        seen_us = encoding.window_us if encoding.kind == "events" else encoding.span_us
        self.steady_us = seen_us * _STEADY_SHARE if steady_ms is None else 1000 * steady_ms
        self._classes, self._threshold = model.classes, threshold
        self._mean = np.zeros(len(model.classes), np.float32)
        self._given: int | None = None

    def __call__(self, answer: Prediction | None, elapsed_us: float) -> Prediction | None:
        """Take the answer that has held for `elapsed_us`. No answer counts against every class."""
        kept = math.exp(-max(elapsed_us, 0) / self.steady_us) if self.steady_us else 0
        self._mean = kept * self._mean
        if answer and answer.label is not None:
            self._mean += (1 - kept) * answer.probabilities
        best = int(self._mean.argmax())
        score = float(self._mean[best])
        needed = self._threshold * (_KEEP_SHARE if best == self._given else 1)
        self._given = best if score > needed else None
        return None if self._given is None else Prediction(self._classes[best], score, self._mean)


class EventLabeller:
    """Labels a stream of events from a sensor of `size`, as `--classify` does."""

    def __init__(
        self,
        model: Model,
        size: tuple[int, int],
        *,
        threshold: float = LABEL_THRESHOLD,
        steady_ms: float | None = None,
    ) -> None:
        if model.encoding.kind != "events":
            raise ValueError(f"a model of {model.encoding.kind} cannot label events")
        self.size = size
        self._model, self._encoding = model, model.encoding
        self._steady = SteadyLabel(model, threshold, steady_ms)
        self._window: EventWindow | None = None
        self._answer: Prediction | None = None
        self._t_us: int | None = None

    def __call__(self, events: Events, t_us: int) -> Prediction | None:
        """The label at `t_us`, given the events since the last call. None if there is none."""
        if len(events):
            self._window = self._window or EventWindow(self._encoding, self.size)
            self._window.add(events)
            self._answer = self._model.classify_tensor(self._window.tensor())
        elif self._window and self._window.ended_before(t_us):
            self._window = self._answer = None
        if self._t_us is None:
            self._t_us = int(events["t"][0]) if len(events) else t_us
        elapsed_us, self._t_us = t_us - self._t_us, t_us
        return self._steady(self._answer, elapsed_us)
