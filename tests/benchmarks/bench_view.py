"""What viewers cost. They run in a process of their own, as browsers would."""

import json
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

from kinesight import Pipeline
from kinesight.web import ViewOutput
from kinesight_drivers.frames.video import VideoFile
from tests.benchmarks.harness import table
from tests.media import wait_until, write_video
from tests.reference import DATA
from tests.web.viewer import ask, next_scene, open_socket

PAGE_LAYERS = ["picture", "events", "trails"]


def crowd_video(folder):
    frames = islice(VideoFile(DATA / "mot/PETS09-S2L1/vtest.avi").frames(), 100)
    pictures = [frame.resized(640, 480) for _, _, frame in frames]
    return write_video(folder / "crowd.mp4", pictures, rate=30, options={"preset": "ultrafast"})


def watch(port, seconds):
    """Behave as the page does. Returns each scene's age on arrival, in milliseconds."""
    ages_ms, polled, end = [], 0, time.monotonic() + seconds
    status = HTTPConnection("127.0.0.1", port)
    with open_socket(port) as viewer:
        while time.monotonic() < end:
            header, _ = next_scene(viewer, PAGE_LAYERS)
            ages_ms.append(1e3 * (time.monotonic() - header["result"]["finished_s"]))
            if time.monotonic() - polled > 0.5:
                polled = time.monotonic()
                status.request("GET", "/api/status")
                json.load(status.getresponse())
    return ages_ms


def stall(port, seconds):
    """Worse than a frozen browser: it goes on asking, and reads nothing."""
    with open_socket(port, max_queue=1, ping_interval=None) as viewer:
        for _ in range(int(seconds * 30)):
            ask(viewer, PAGE_LAYERS, again=True)
            time.sleep(1 / 30)


def crowd_of_viewers(port, seconds):
    with ThreadPoolExecutor(20) as pool:
        stalled = pool.submit(stall, port, seconds)
        ages_ms = list(pool.map(lambda _: watch(port, seconds), range(19)))
        stalled.result()
    return ages_ms


@contextmanager
def viewed(*sources, **options):
    """A running pipeline with a view that does not pace it, and a process for the viewers."""

    def stamp(packet):
        packet.extras["finished_s"] = time.monotonic()

    # Given as an output, the page does not hold a file to its own pace.
    page = SimpleNamespace(name="view", is_monitor=False)
    pipeline = Pipeline(*sources, stages=[stamp], outputs=[page], view_port=0, **options)
    view = ViewOutput(pipeline)
    page.write, page.close = view.write, view.close
    running = threading.Thread(target=pipeline.run)
    running.start()
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as browser:
            wait_until(lambda: pipeline.stats.packets > 10, 300)
            browser.submit(watch, view.port, 0.5).result()
            yield pipeline, view.port, browser
    finally:
        pipeline.stop()
        running.join()


@table
def view_cost():
    with tempfile.TemporaryDirectory() as folder:
        video = crowd_video(Path(folder))
        with viewed(*[video] * 200, gate=False) as (pipeline, port, browser):
            totals = np.zeros((2, 4))
            for watched in (0, 1, 1, 0) * 4:
                before = pipeline.stats.packets, time.perf_counter(), time.process_time(), 0
                scenes = browser.submit(watch, port, 1.5).result() if watched else time.sleep(1.5)
                after = pipeline.stats.packets, time.perf_counter(), time.process_time()
                totals[watched] += np.subtract((*after, len(scenes or ())), before)
    frames, seconds, cpu_s, scenes = totals.T
    rates = frames / seconds
    return [
        {
            "viewers": viewers,
            "frames/s": rates[viewers],
            "shown/s": scenes[viewers] / seconds[viewers],
            "CPU ms a frame": 1e3 * cpu_s[viewers] / frames[viewers],
            "frame rate lost": f"{1 - rates[viewers] / rates[0]:.1%}",
        }
        for viewers in (0, 1)
    ]


@table
def view_crowd():
    process, rows = psutil.Process(), []
    with tempfile.TemporaryDirectory() as folder:
        video = crowd_video(Path(folder))
        with viewed(video, loop=True, poses=False) as (pipeline, port, browser):
            browser.submit(crowd_of_viewers, port, 2).result()
            for name, job, seconds in (("1", watch, 5), ("20, one stalled", crowd_of_viewers, 30)):
                before, frames, peak = process.memory_info().rss, pipeline.stats.packets, 0
                started, work = time.perf_counter(), browser.submit(job, port, seconds)
                while not work.done():
                    peak = max(peak, process.memory_info().rss - before)
                    time.sleep(0.2)
                ages_ms = [work.result()] if job is watch else work.result()
                rows.append(
                    {
                        "viewers": name,
                        "frames/s": (pipeline.stats.packets - frames)
                        / (time.perf_counter() - started),
                        "slowest viewer, shown/s": min(map(len, ages_ms)) / seconds,
                        "age p50, ms": np.percentile(np.concatenate(ages_ms), 50),
                        "age p99, ms": np.percentile(np.concatenate(ages_ms), 99),
                        "memory growth, MB": peak / 1e6,
                    }
                )
    return rows
