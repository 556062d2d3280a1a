"""What the fake cameras see, and a way to drive them."""

import threading
import time
from contextlib import contextmanager

import numpy as np

QUADRANTS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 220)]], np.uint8)


@contextmanager
def repeating(action, period_s=0.01):
    """Call `action` again and again on a thread, as a sensor would."""
    done = threading.Event()

    def repeat():
        due = time.monotonic()
        while not done.wait(due - time.monotonic()):
            action()
            due = max(due + period_s, time.monotonic())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def corner_colours(rgb):
    """The colours in the middle of each quarter, to compare with QUADRANTS."""
    height, width = rgb.shape[:2]
    return rgb[height // 4 :: height // 2, width // 4 :: width // 2][:2, :2].astype(int)
