"""Small videos and packets made on the spot."""

import json
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from kinesight.core.fields import Fields
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source
from kinesight.core.reset import Reset
from kinesight.core.results import Person
from kinesight.core.stats import Stats
from kinesight.runtime.chain import Chain
from kinesight.runtime.resets import mark_resets
from kinesight_drivers.frames.frame import ArrayFrame

KINESIGHT = str(Path(sys.executable).with_name("kinesight"))


def numbered(number, width=96, height=64):
    """A picture that shows its number as eight stripes, over noise that no codec shrinks away."""
    picture = np.random.default_rng(number).integers(0, 256, (height, width, 3), np.uint8)
    bits = (number >> (np.arange(width) * 8 // width)) & 1
    picture[: height // 2] = (255 * bits)[None, :, None]
    return picture


def number_of(rgb):
    row = rgb[rgb.shape[0] // 4, :, 1]
    return sum(int(row[(2 * bit + 1) * len(row) // 16] > 127) << bit for bit in range(8))


def repeatable(codec, options):
    """With AVX-512, x264 otherwise reads stale memory and writes different bytes on each run."""
    options = dict(options or {})
    if codec == "libx264":
        options["x264-params"] = f"cpu-independent=1:{options.get('x264-params', '')}"
    return options


def write_video(
    path,
    pictures,
    times_ms=None,
    *,
    rate=25,
    codec="libx264",
    pix_fmt="yuv420p",
    rotation=0,
    mirrored=False,
    options=None,
    container_options=None,
):
    with av.open(str(path), "w", options=container_options or {}) as container:
        stream = container.add_stream(codec, rate=rate, options=repeatable(codec, options))
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        unit = Fraction(1, rate if times_ms is None else 1000)
        stream.codec_context.time_base = unit
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts, frame.time_base = index if times_ms is None else times_ms[index], unit
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def person(id=1, x=20.0, y=10.0):
    keypoints = np.column_stack([x + np.arange(17), y + 2 * np.arange(17), np.full(17, 0.9)])
    return Person(id, 0.8, np.array([x, y, 16, 32], np.float32), keypoints.astype(np.float32))


def packet(index=0, people=(), source="a.mp4"):
    frame = ArrayFrame(numbered(index))
    return Packet(source, index, 40_000 * index, 96, 64, frame, people=list(people))


class Counting(Source):
    """`count` numbered frames; with `pause_s` it is live, and waits that long between them."""

    name = "counting"

    def __init__(self, count, pause_s=None):
        self.count = count
        self.duration_us = 40_000 * count
        self.live = pause_s is not None
        self.pause_s = pause_s or 0
        self.produced = 0
        self.open = False

    def packets(self, start_us=0):
        self.open = True
        try:
            for index in range(-(-start_us // 40_000), self.count):
                time.sleep(self.pause_s)
                self.produced += 1
                yield packet(index)
        finally:
            self.open = False


class Collected(Output):
    name = "collected"

    def __init__(self):
        self.packets = []
        self.closed = False

    def write(self, packet):
        self.packets.append(packet)

    def close(self):
        self.closed = True


class Staged:
    """Calls stages as the runner does, on packets that a test makes."""

    def __init__(self, *stages, settings=None):
        self.settings = settings
        self.fields = Fields(field for stage in stages for field in stage.fields)
        self._chain, self._waiting = Chain(stages, Stats()), []
        self._marked = mark_resets(iter(self._waiting.pop, None), Reset.NEW_SOURCE)

    def __call__(self, packet):
        self._waiting.append(packet)
        packet.settings, packet.fields = self.settings, self.fields
        self._chain(next(self._marked))
        return packet


def kinesight(*arguments, **options):
    """Run the real command."""
    command = [KINESIGHT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def room_for(size):
    """The kernel refuses to grow any file past `size`, after a short write, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
