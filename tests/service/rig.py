"""The real command line, with a fake webcam and a stage of the user's.

A file in the working folder switches each fault on: `unplugged`, `stalled`, `raising`, `hanging`,
`clock_ahead` and `clock_behind`. With `impatient`, a camera that never works is soon given up.
"""

import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from kinesight.assembly import pipeline as runner
from kinesight.cli.main import main
from kinesight.sources.live import cameras
from tests.fakes.scene import repeating
from tests.fakes.video4linux import Kernel, Node

YEAR_S = 365 * 86_400


def on(fault):
    return Path(fault).exists()


def stage(packet):
    while on("hanging"):
        time.sleep(0.02)
    if on("raising"):
        raise ZeroDivisionError("the user's bug")
    packet.extras["staged"] = True


def expose():
    if on("unplugged"):
        webcam.unplug()
    elif webcam.unplugged:
        kernel.plug("video0", webcam)
    elif on("stalled"):
        webcam.streaming = False  # As on a loose cable, only a new stream will work again.
    else:
        webcam.capture(picture)


def wall_clock_ns(true_ns=time.time_ns):
    return true_ns() + 10**9 * YEAR_S * (on("clock_ahead") - on("clock_behind"))


if __name__ == "__main__":
    kernel = Kernel(Path(tempfile.mkdtemp(dir=".")), SimpleNamespace(setattr=setattr))
    webcam = kernel.plug("video0", Node({"YUYV": [(160, 120, 30)]}))
    webcam.unplugged = on("unplugged")
    if on("impatient"):
        cameras.FRESH_START_S = 0.5
    picture = os.urandom(160 * 120 * 2)
    time.time_ns, time.time = wall_clock_ns, lambda: wall_clock_ns() / 1e9
    build = runner.Pipeline.__init__
    runner.Pipeline.__init__ = lambda self, **options: build(self, stages=[stage], **options)
    with repeating(expose, 1 / 30):
        main()
