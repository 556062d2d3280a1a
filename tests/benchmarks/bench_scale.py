"""How time and memory grow with the job, through the command line, the library and HTTP."""

import socket
import tempfile
import threading
import time
import urllib.request
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kinesight import Pipeline
from kinesight.events import read_events
from kinesight_drivers.events.writers import open_writer
from kinesight_drivers.frames.video import VideoFile
from kinesight_models import fetch
from tests.benchmarks.harness import table, whole_command
from tests.media import write_video
from tests.reference import DATA

EVERY_STAGE = {
    "refine": True,
    "features": True,
    "simulate_events": True,
    "tensor": "event_cube",
    "zones": "left=0,0 0.5,0 0.5,1 0,1",
}


def flags(options):
    for key, value in options.items():
        yield f"--{key.replace('_', '-')}"
        if value is not True:
            yield value


def rate(results):
    """Results a second, after the first."""
    times = [time.perf_counter() for _ in results]
    return (len(times) - 1) / (times[-1] - times[0])


def library_rate(video, options):
    return rate(Pipeline(video, **options))


def http_rate(video, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pipeline = Pipeline(video, view=True, view_port=port, speed=100, **options)
    pipeline.playback.pause()
    runner = threading.Thread(target=pipeline.run)
    runner.start()
    while pipeline.stats.waiting_for is None:
        time.sleep(0.01)
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/results", timeout=60) as stream:
        pipeline.playback.resume()
        result = rate(islice(filter(bytes.strip, stream), VideoFile(video).count - 10))
    pipeline.stop()
    runner.join()
    return result


def row(name, video, **options):
    out = video.with_suffix(".jsonl")
    most = max(len(packet.people) for packet in Pipeline(video, end=3, **options))
    seconds, peak_mb = whole_command("run", video, "--out", out, *flags(options))
    return {
        "Input": name,
        "People": most,
        "Command, fps": VideoFile(video).count / seconds,
        "Library, fps": library_rate(video, options),
        "HTTP, fps": http_rate(video, options),
        "Peak MB": peak_mb,
    }


def walk(path, paint, frames=272):
    """The two walkers, forwards and backwards, each picture changed by `paint`."""
    clip = [frame.rgb for _, _, frame in VideoFile(DATA / "clips/two_people_walking.mp4").frames()]
    there_and_back = [paint(picture) for picture in clip]
    there_and_back += there_and_back[-2:0:-1]
    pictures = [there_and_back[index % len(there_and_back)] for index in range(frames)]
    return write_video(path, pictures, rate=12, options={"preset": "superfast"})


def crowd(picture, copies):
    canvas = np.full((4 * 270, 5 * 240, 3), 128, np.uint8)
    for cell in range(copies):
        top, left = 270 * (cell // 5), 240 * (cell % 5)
        canvas[top : top + 270, left : left + 240] = picture[:, 150:390]
    return canvas


@table
def scale_video():
    rows = []
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "a.mp4")
        for size in [(320, 240), (1280, 720), (1920, 1080), (3840, 2160)]:
            walk(path, lambda picture, size=size: cv2.resize(picture, size))
            rows.append(row("{}x{}".format(*size), path))
            if size == (1280, 720):
                every = row("1280x720, every stage", path, **EVERY_STAGE)
        for copies in (1, 5, 20):
            walk(path, lambda picture, copies=copies: crowd(picture, copies))
            rows.append(row("1200x1080, `--size 961x865`", path, size="961x865"))
    return [*rows, every]


@table
def scale_events():
    sample = read_events(fetch("evt2.raw"))
    lap_us = int(sample["t"][-1] - sample["t"][0]) + 1

    def laps(count):
        for lap, start in enumerate(range(0, count, len(sample))):
            events = sample[: count - start].copy()
            events["t"] += lap * lap_us
            yield events

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = folder / "a.dat"
        jobs = {
            "`events info`": ["events", "info", path],
            "`convert` to HDF5": ["events", "convert", path, "--out", folder / "a.h5"],
            "`tensors`": ["events", "tensors", path, "--out", folder / "b.h5"],
            "`run --features`": ["run", path, "--features", "--out", folder / "a.jsonl"],
        }
        for count in (1_000, 1_000, 1_000_000, 10_000_000, 100_000_000):
            with closing(open_writer(path, (640, 480))) as writer:
                for events in laps(count):
                    writer.write(events)
            cells = {
                job: "{:.2f} s, {} MB".format(*whole_command(*words)) for job, words in jobs.items()
            }
            rows.append({"Events": f"{count:,}", **cells})
    return rows[1:]  # the first round only fills the caches
