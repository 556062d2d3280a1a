"""Movers: line crossings on events simulated from PETS, and their speed. Camera motion's drift."""

import time
from functools import cache

import cv2
import numpy as np

from kinesight import Pipeline
from kinesight.events import EventReader, EventSimulator, MoverTracker
from tests.benchmarks.harness import side_by_side, table
from tests.events.scenes import followed, mixed, noise
from tests.frontend.scenes import drift
from tests.reference import DATA
from tests.stages.crossing_truth import our_crossings, scores, tally, true_crossings

PETS = DATA / "mot/PETS09-S2L1"
SIZE = 768, 576
RATE_HZ = 7
"""The video's true rate, although its header says 10."""


@cache
def pets_events():
    video, simulator, parts = cv2.VideoCapture(str(PETS / "vtest.avi")), EventSimulator(), []
    while (frame := video.read()[1]) is not None:
        gray = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        parts.append(simulator(gray, len(parts) * 1_000_000 // RATE_HZ))
    return mixed(*parts)


@table
def mover_crossings():
    clean, true, rows = pets_events(), true_crossings(PETS, SIZE, RATE_HZ), []
    end_s = clean["t"][-1] / 1e6
    for added_hz in (0, 0.2):
        events = mixed(clean, noise(added_hz, end_s, (0, 0, *SIZE))) if added_hz else clean
        results = [[], *followed(MoverTracker(*SIZE), events).values()]
        boxes = [np.array([(mover.id, *mover.box) for mover in movers]) for movers in results]
        found = our_crossings(boxes, SIZE, 100)
        for is_late, half in enumerate(("First", "Second")):
            sides = ([c for c in side if (c[2] > end_s / 2) == is_late] for side in (true, found))
            about = {"Half": half, "Added noise, events a second in each pixel": added_hz}
            rows.append(about | scores(tally(*sides)))
    return rows


def rate(size, windows):
    """Million events for each second of CPU time."""

    def follow():
        tracker.reset()
        for events, t_us in windows:
            tracker(events, t_us)

    tracker = MoverTracker(*size)
    (seconds,) = side_by_side(follow, seconds=0.5, clock=time.process_time)
    count, length_s = sum(len(events) for events, _ in windows), len(windows) / 100
    return {
        "Sensor": "{}x{}".format(*size),
        "Recorded, Mev/s": count / length_s / 1e6,
        "Followed, Mev/s": count / seconds / 1e6,
        "Share of a core, live": f"{seconds / length_s:.1%}",
    }


@table
def mover_speed():
    rows = []
    for name, file in (
        ("Sparklers", "sparklers_evt2.raw"),
        ("A room, from a camera that shakes", "davis346_aestream.aedat4"),
        ("A man", "dvs320x240.aedat4"),
        ("Mostly noise", "ros_vga_triggers_evt3.raw"),
    ):
        with EventReader(DATA / "events" / file, delta_t=10_000) as reader:
            windows = [(events, reader.current_time) for events in reader]
            rows.append({"Recording": name, **rate(reader.get_size()[::-1], windows)})
    events, ends = pets_events(), range(10_000, 20_000_000, 10_000)
    windows = list(zip(np.split(events, np.searchsorted(events["t"], ends)), ends, strict=False))
    return [*rows, {"Recording": "PETS, simulated", **rate(SIZE, windows)}]


@table
def camera_drift():
    rows = []
    for path in sorted(DATA.glob("clips/*.mp4")):
        for poses in (True, False):
            packets = Pipeline(path, features=True, poses=poses)
            zoom, shift_px, known = drift([packet.without_pictures() for packet in packets])
            rows.append(
                {
                    "Clip": path.stem,
                    "People": "left out" if poses else "not looked for",
                    "Zoom": f"{zoom - 1:+.2%}",
                    "Shift, px": f"{shift_px:.2f}",
                    "Frames with a motion": f"{known:.0%}",
                }
            )
    return rows
