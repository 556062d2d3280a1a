"""A small generated event recording."""

import numpy as np

from kinesight.events import make_events, write_events


def make_recording(path, windows=30):
    """Twenty events in each 10 ms, whose x is that window's number."""
    t_us = np.arange(0, windows * 10_000, 500)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_events(path, make_events(t_us // 10_000, t_us // 500 % 20, t_us // 500 % 2, t_us))
    return path
