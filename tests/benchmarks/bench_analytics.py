"""Lines and falls: how often they are right, and what they cost."""

import os
from collections import Counter
from pathlib import Path

import numpy as np

from kinesight_drivers.frames.video import VideoFile
from tests.benchmarks.bench_tracking import path_of, run
from tests.benchmarks.harness import table
from tests.reference import DATA
from tests.stages.crossing_truth import GRID, our_crossings, scores, tally, true_crossings
from tests.tracking.scoring import VIDEOS


def line_zones(frames, size, rate_hz, **options):
    from supervision import Detections, LineZone, Point

    lines = {
        name: LineZone(*(Point(x * size[0], y * size[1]) for x, y in ends), **options)
        for name, ends in GRID.items()
    }
    crossings = []
    for index, rows in enumerate(frames):
        corners = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:]])
        ids = rows[:, 0].astype(int)
        found = Detections(corners, tracker_id=ids, class_id=np.zeros_like(ids))
        for name, line in lines.items():
            for direction, crossed in zip(("in", "out"), line.trigger(found), strict=True):
                crossings += [(name, direction, index / rate_hz)] * int(crossed.sum())
    return crossings


def ultralytics_tracks(name):
    rows = np.loadtxt(Path(os.environ["ULTRALYTICS_TRACKS"], f"{name}.mot"), delimiter=",")
    frames = range(1, int(rows[:, 0].max()) + 1)
    return [rows[rows[:, 0] == number, 1:6] - [0, 1, 1, 0, 0] for number in frames]


def tallies(count, tracks_of, **options):
    sums = {}
    for name in VIDEOS:
        video = VideoFile(path_of(name))
        _, _, frame = next(iter(video.frames()))
        about = (frame.width, frame.height), video.rate_hz
        true = true_crossings(DATA / "mot" / name, *about)
        sums[name] = tally(true, count(tracks_of(name), *about, **options))
    return sums


def our_tracks(name):
    return run(name)[0]


@table(slow=True)
def line_crossings():
    from supervision import Position

    def row(counter, video, sums):
        return {"Counter": counter, "Video": video, **scores(sum(sums, Counter()))}

    feet = {"triggering_anchors": [Position.BOTTOM_CENTER]}
    ours = tallies(our_crossings, our_tracks)
    peers = {
        "`LineZone` on Ultralytics, as it comes": tallies(line_zones, ultralytics_tracks),
        "`LineZone` on Ultralytics, by the feet": tallies(line_zones, ultralytics_tracks, **feet),
        "`LineZone` on Kinesight's tracks, by the feet": tallies(line_zones, our_tracks, **feet),
    }
    return [
        row("Kinesight", "all three", ours.values()),
        *(row(counter, "all three", sums.values()) for counter, sums in peers.items()),
        *(row("Kinesight", name, [ours[name]]) for name in VIDEOS),
    ]
