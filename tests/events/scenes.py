"""Events of known things: boxes that move, noise and lamps."""

import numpy as np

from kinesight.events import EventSimulator, make_events
from kinesight_drivers.events.layout import as_words, from_words, join

SIZE = 320, 240


def mixed(*streams):
    events = join(streams)
    return from_words(as_words(events)[events["t"].argsort(kind="stable")])


def boxes(paths, seconds, *, textured=True, size=SIZE, rate_hz=100):
    """Simulated events. Each path gives x, y, width and height at a time in seconds, or None."""
    texture = (
        np.random.default_rng(0).integers(20, 120, (60, 60), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    if not textured:
        texture[:] = 60
    simulator, parts = EventSimulator(0.4), []
    for step in range(round(seconds * rate_hz) + 1):
        picture = np.full((size[1] + 480, size[0] + 480), 200, np.uint8)
        for box in filter(None, (path(step / rate_hz) for path in paths)):
            x, y, width, height = map(round, box)
            picture[240 + y :, 240 + x :][:height, :width] = texture[:height, :width]
        parts.append(simulator(picture[240:-240, 240:-240], step * 1_000_000 // rate_hz))
    return join(parts)


def noise(rate_hz, seconds, area=(0, 0, *SIZE), on_share=0.5, seed=0):
    """`rate_hz` is for each pixel."""
    rng, (x, y, width, height) = np.random.default_rng(seed), area
    count = round(rate_hz * seconds * width * height)
    places = rng.integers(x, x + width, count), rng.integers(y, y + height, count)
    t_us = np.sort(rng.integers(0, round(1e6 * seconds), count))
    return make_events(*places, rng.random(count) < on_share, t_us)


def lamp(rate_hz, seconds, area, chance=1.0, jitter_us=2000):
    """Each time that it goes on or off, each of its pixels fires with some `chance`."""
    rng, (x, y, width, height) = np.random.default_rng(1), area
    turns, ys, xs = np.nonzero(rng.random((round(2 * rate_hz * seconds), height, width)) < chance)
    t_us = (turns * 5e5 / rate_hz).astype(int) + rng.integers(0, jitter_us, len(turns))
    return mixed(make_events(x + xs, y + ys, 1 - turns % 2, t_us))


def hot_pixels(count, seconds, side=1):
    corners = np.random.default_rng(2).integers(0, min(SIZE) - side, (count, 2))
    return mixed(*(noise(500, seconds, (x, y, side, side), 1, x) for x, y in corners.tolist()))


def followed(tracker, events, step_us=10_000, until_us=None):
    """The movers at the end of each window, by its time."""
    ends = np.arange(step_us, (until_us or events["t"][-1] + 1) + step_us, step_us)
    parts = np.split(events, np.searchsorted(events["t"], ends))
    return {end: tracker(part, end) for end, part in zip(ends.tolist(), parts, strict=False)}
