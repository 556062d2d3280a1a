"""What the history and clips cost, and how quickly a large history answers."""

import asyncio
import tempfile
import time
from contextlib import closing
from datetime import date
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
from starlette.applications import Starlette

from kinesight import Packet, Pipeline, Stream
from kinesight.core.fields import Fields
from kinesight.history.periods import day_span
from kinesight.history.writer import HistoryWriter, NewEvent, Progress, SeriesKey
from kinesight.outputs.history.shots import PreRoll
from kinesight.pose import PoseDetector
from kinesight.settings import Settings
from kinesight.web.history_routes import history_routes
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.frames.writer import VideoWriter
from tests.benchmarks.harness import side_by_side, table
from tests.reference import DATA

CROWD = DATA / "mot/PETS09-S2L1/vtest.avi"
DAY = "2027-01-15"
SERIES = [
    SeriesKey("visit", f"zone {number}", event, False, "zones")
    for number in range(8)
    for event in ("enter", "dwell", "leave")
]
RUN = 2**46
FALL = SeriesKey("alert", None, "fall", True, None)


def fill(path, first_day, days, count=1_000_000):
    """Events at random times, of which one in 10,000 is an alert."""
    random, start_us = np.random.default_rng(0), day_span(first_day).start_us
    times_us = np.sort(random.integers(start_us, start_us + days * 86_400_000_000, count))
    with closing(HistoryWriter(path, "camera")) as writer:
        writer.commit(
            NewEvent(
                time_us, SERIES[n % 24] if n % 10_000 else FALL, n, '{"dwell_s":1.25}', run=RUN
            )
            for n, time_us in enumerate(times_us.tolist())
        )


@table
def history_queries():
    """Best CPU time, with the file in the system's cache."""
    queries = {
        "A day's newest 100 events": f"?day={DAY}",
        "A day's newest 1,000 events": f"?day={DAY}&limit=1000",
        "A day's alerts": f"?day={DAY}&kind=alert",
        "A day's totals by hour": f"/totals?day={DAY}",
        "Every day's totals": "/totals?by=day&since=2027-01-01",
    }
    rows = [{"HTTP request": name} for name in (*queries, "A day's 33,000 events as CSV")]
    for column, first_day, days in [
        ("over 30 days, ms", date(2027, 1, 1), 30),
        ("all in that day, ms", date.fromisoformat(DAY), 1),
    ]:
        with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as loop:
            fill(path := Path(folder, "history.db"), first_day, days)
            run = SimpleNamespace(settings=Settings.of(history=path), fields=Fields())
            server = httpx.ASGITransport(Starlette(routes=history_routes(run)))
            http = httpx.AsyncClient(transport=server, base_url="http://localhost", trust_env=False)

            def asking(query, http=http, loop=loop):
                return lambda: loop.run(http.get(f"/api/history{query}")).raise_for_status()

            seconds = side_by_side(*map(asking, queries.values()), clock=time.process_time)
            for row, each in zip(rows, seconds, strict=False):
                row[column] = 1e3 * each
            started = time.process_time()
            exported = asking(f"?day={DAY}&format=csv")() if days > 1 else None
            rows[-1][column] = exported and 1e3 * (time.process_time() - started)
    return rows


@table
def history_writes():
    """What reaches the disk for each commit, checkpoints included."""
    rows, process, start_us = [], psutil.Process(), day_span(date(2027, 1, 1)).start_us
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        fill(path := Path(folder, "history.db"), date(2026, 12, 1), 30, 30_000)
        for events in (1, 20):
            with closing(HistoryWriter(path, "camera")) as writer:
                before = process.io_counters().write_bytes
                for commit in range(1000):
                    time_us = start_us + 4_000_000 * (commit + 1000 * events)
                    visit = '{"dwell_s":1.25}', None, None, None, RUN, 1250
                    new = [NewEvent(time_us, SERIES[n], commit, *visit) for n in range(events)]
                    writer.commit([*new, Progress(time_us, RUN, "camera", "live", start_us, new)])
            written = process.io_counters().write_bytes - before
            rows.append({"events in a commit": events, "kB written": written / 1e6})
    return rows


@table
def history_cost():
    """The same frames go through each stream in turn, and the network's answers are replayed."""
    frames = [frame.resized(640, 480) for _, _, frame in islice(VideoFile(CROWD).frames(), 100)]
    with PoseDetector() as detector:
        found = [detector(rgb) for rgb in frames]
    analytics = {"zones": {"road": "0,0.3 0.6,0.3 0.6,1 0,1"}, "lines": {"kerb": "0.5,0 0.5,1"}}
    with tempfile.TemporaryDirectory() as folder:
        kept = {**analytics, "falls": True, "history": Path(folder, "history.db")}
        setups = {
            "People alone": {},
            "A zone, a line and falls": {**analytics, "falls": True},
            "Those and the history": kept,
            "All that, and a clip of every event": {**kept, "clip_dir": Path(folder, "clips")},
        }

        def streaming(options):
            def stream():
                answers = iter(found)
                with Stream(detector=lambda _: next(answers), fps=7, gate=False, **options) as each:
                    for rgb in frames:
                        each.process(rgb)

            return stream

        seconds = side_by_side(*map(streaming, setups.values()), rounds=3, clock=time.process_time)
    started = time.process_time()
    Pipeline(frames, fps=7, gate=False).run()
    whole_s = time.process_time() - started
    return [
        {
            "run": name,
            "CPU ms a frame": 1e3 * (each - seconds[0]) / len(frames),
            "of a frame's CPU time": f"{(each - seconds[0]) / whole_s:.1%}",
        }
        for name, each in list(zip(setups, seconds, strict=True))[1:]
    ] + [
        {
            "run": "The whole default pipeline",
            "CPU ms a frame": 1e3 * whole_s / len(frames),
            "of a frame's CPU time": "100%",
        }
    ]


@table
def pre_roll_cost():
    """Five seconds of a 30 fps camera, with the default size and rate of clips."""
    rows = []
    sources = [frame for _, _, frame in islice(VideoFile(CROWD).frames(), 10)]
    for size in [(640, 480), (1920, 1080)]:
        pictures, pre_roll = [each.resized(*size) for each in sources], PreRoll(5, 640, 15)
        started = time.process_time()
        for index in range(300):
            if pre_roll.is_due(t_us := index * 33_333):
                pre_roll.add(Packet("", index, t_us, *size, ArrayFrame(pictures[index % 10])))
        waiting_s = time.process_time() - started
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            with closing(VideoWriter(Path(folder, "clip.mp4"))) as writer:
                for shot in pre_roll.shots:
                    writer.write(shot.drawn(), shot.packet.t_us)
            encoding_s = time.process_time() - started
        rows.append(
            {
                "camera": "{}x{}".format(*size),
                "pre-roll, MB": sum(len(shot.jpeg) for shot in pre_roll.shots) / 1e6,
                "as whole frames, MB": 150 * pictures[0].nbytes / 1e6,
                "waiting, share of a core": f"{waiting_s / 10:.1%}",
                "recording, further share": f"{encoding_s / 5:.1%}",
            }
        )
    return rows
