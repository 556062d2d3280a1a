"""Made-up windows of no class, which teach a network to say so.

A network that has seen only its classes gives one of them to anything, often with great confidence.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kinesight.sparse.inputs.events import Recording
from kinesight.sparse.training.dataset import Encoded, Example
from kinesight.sparse.training.event_examples import EventExample
from kinesight_drivers.events.layout import Events, as_words, from_words, make_events

OUTLIER_SHARE = 0.2
"""How many outliers an epoch draws for each real example."""
_NOISE_SAMPLES = 15
_MAX_EVENTS = 200_000


def noise_labels(examples: Sequence[EventExample]) -> set[int]:
    """The classes whose windows are mostly noise, such as an empty room's."""
    rng, by_label = np.random.default_rng(0), defaultdict(list)
    for example in examples:
        by_label[example.label].append(example)

    def is_noise(example: EventExample) -> bool:
        return example.encoding.is_noise(example.draw(rng, augment=False).tensor)

    return {
        label
        for label, own in by_label.items()
        if sum(is_noise(own[index]) for index in rng.integers(len(own), size=_NOISE_SAMPLES))
        > _NOISE_SAMPLES / 2
    }


@dataclass
class Outlier(Example):
    """A real window with its tiles shuffled, or random strokes and patches that drift."""

    real: Sequence[EventExample]
    label: int

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        example = self.real[int(rng.integers(len(self.real)))]
        window = example.window(rng, augment)
        if rng.random() < 0.3:
            events = _shuffled(window, rng)
        else:
            count = min(len(window.events) * np.exp(rng.uniform(-4, 2)), _MAX_EVENTS)
            events = _drifting(int(count), window.size, example.encoding.window_us, rng)
        encoded = example.encoding.encode(window._replace(events=events))
        return Encoded(encoded, np.array([self.label]))

    def score(self, *_: object) -> None:
        """Only real examples are scored."""


def _shuffled(window: Recording, rng: Generator) -> Events:
    """The picture cut into tiles, which change places."""
    events, tiles = from_words(as_words(window.events).copy()), int(rng.integers(3, 6))
    width, height = (side / tiles for side in window.size)
    (column, x), (row, y) = np.divmod(events["x"], width), np.divmod(events["y"], height)
    row, column = np.divmod(rng.permutation(tiles**2)[(row * tiles + column).astype(int)], tiles)
    events["x"] = np.minimum(column * width + x, window.size[0] - 1)
    events["y"] = np.minimum(row * height + y, window.size[1] - 1)
    return events


def _drifting(count: int, size: tuple[int, int], window_us: int, rng: Generator) -> Events:
    """Ellipses, from hairlines to broad patches, each with its own pace and mix of polarities."""
    shapes = int(np.exp(rng.uniform(0, 3)))
    shape = rng.choice(shapes, count, p=rng.dirichlet(np.ones(shapes)))
    # Places are complex numbers, from 0 to 1 across the sensor.
    along, across = rng.uniform(-1, 1, count), rng.normal(size=count)
    length, breadth = rng.uniform(0.03, 0.5, shapes), np.exp(rng.uniform(-5.5, -1.5, shapes))
    turn = np.exp(1j * rng.uniform(0, 2 * np.pi, shapes))
    centre = rng.normal(0.5, 0.25, (shapes, 2)) @ [1, 1j]
    drift = rng.normal(0, 0.15 * rng.random(), (shapes, 2)) @ [1, 1j]
    phase = np.sort(rng.uniform(0, min(rng.uniform(0.1, 2), 1), count))
    places = (along * length[shape] + 1j * across * breadth[shape]) * turn[shape]
    places += centre[shape] + drift[shape] * phase
    # A moving thing brightens one side of itself and darkens the other.
    sided = rng.uniform(0, 3, shapes)[shape] * across + rng.normal(size=shapes)[shape]
    on = sided + rng.normal(size=count) > 0
    x, y = np.floor(places.real * size[0]), np.floor(places.imag * size[1])
    inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    return make_events(x[inside], y[inside], on[inside], np.floor(phase[inside] * window_us))
