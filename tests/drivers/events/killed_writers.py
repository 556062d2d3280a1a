"""Kills busy HDF5 writers at random moments, and prints how many events each file must hold.

It is a program of its own, since forking is quick but not safe in a process with threads.
"""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

from kinesight_drivers.events import hdf5_writer
from tests.events.made import random_events

EVENTS = random_events(1_000_000)
STEP = 5000
SURE_FLUSHES = 3


def write(path, pipe):
    writer = hdf5_writer.Hdf5Writer(path, (64, 48))
    for start in range(0, len(EVENTS), STEP):
        writer.write(EVENTS[start : start + STEP])
        writer.flush()  # which waits for the flush before it
        os.write(pipe, b".")
    signal.pause()


def kill_a_writer(path, delay_s):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        write(path, writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as flushes:
        count = len(flushes.read(SURE_FLUSHES))
        time.sleep(delay_s)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        return STEP * (count + len(flushes.read()) - 1)


if __name__ == "__main__":
    hdf5_writer.warm_up()
    for number, delay_s in enumerate(np.random.default_rng(0).uniform(0, 0.02, int(sys.argv[2]))):
        print(kill_a_writer(Path(sys.argv[1], f"{number}.h5"), delay_s), flush=True)
