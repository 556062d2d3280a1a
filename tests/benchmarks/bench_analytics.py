"""Lines and falls: how often they are right, and what they cost."""

import itertools
import json
import os
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from kinesight import Pipeline
from kinesight_drivers.frames.video import VideoFile
from tests.benchmarks.bench_home import dim_and_grey
from tests.benchmarks.bench_live import slowed
from tests.benchmarks.bench_tracking import path_of, run
from tests.benchmarks.harness import table
from tests.reference import DATA, MIRROR
from tests.stages.crossing_truth import GRID, by_frame, our_crossings, scores, tally, true_crossings
from tests.tracking.scoring import VIDEOS, labelled_rows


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
    path = Path(os.environ["ULTRALYTICS_TRACKS"], f"{name}.mot")
    return by_frame(np.loadtxt(path, delimiter=","))


def labelled_tracks(name):
    return by_frame(labelled_rows(DATA / "mot" / name))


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
    ours, perfect = tallies(our_crossings, our_tracks), tallies(our_crossings, labelled_tracks)
    peers = {
        "`LineZone` on Ultralytics, as it comes": tallies(line_zones, ultralytics_tracks),
        "`LineZone` on Ultralytics, by the feet": tallies(line_zones, ultralytics_tracks, **feet),
        "`LineZone` on Kinesight's tracks, by the feet": tallies(line_zones, our_tracks, **feet),
    }
    return [
        row("Kinesight", "all three", ours.values()),
        *(row(counter, "all three", sums.values()) for counter, sums in peers.items()),
        row("Kinesight's lines on the labelled tracks", "all three", perfect.values()),
        *(row("Kinesight", name, [ours[name]]) for name in VIDEOS),
    ]


HOME = DATA / "home"
_IN_TIME_S = 3.0


def alerts_in(source, **options):
    """`(kind, seconds)` of each alert."""
    results = Pipeline(source, falls=True, **options)
    return [(each["event"], r.t_us / 1e6) for r in results for each in r.extras["alerts"]]


def slowed_and_held(path, **options):
    video = VideoFile(path)
    pictures = then_held(video, 12 / 5)
    return [kind for kind, _ in alerts_in(pictures, fps=video.rate_hz / 5, **options)]


def home_clips():
    """When each fall begins, by path, and the paths of the other clips."""
    labels = json.loads((HOME / "labels.json").read_text())
    begins = {HOME / name: label["fall_begins_s"] for name, label in labels.items()}
    falls = {path: seconds for path, seconds in begins.items() if seconds is not None}
    return falls, [path for path in begins if path not in falls]


def delay_of(alerts, begins_s):
    """None unless there is exactly one `fall`, and it is in time."""
    delays = [at_s - begins_s for kind, at_s in alerts if kind == "fall"]
    return delays[0] if len(delays) == 1 and 0 <= delays[0] <= _IN_TIME_S else None


def falls_row(watch, takes):
    """`watch` gives the alerts of a clip in one of its `takes`."""
    falls, others = home_clips()
    delays = [delay_of(watch(path, take), falls[path]) for path in falls for take in takes]
    found = [each for each in delays if each is not None]
    return {
        "Falls found": f"{len(found)} of {len(delays)}",
        "Median delay, s": round(float(np.median(found)), 1),
        "Longest delay, s": round(max(found), 1),
        "Alerts in the other clips": sum(len(watch(p, take)) for p in others for take in takes),
    }


def dark_and_noisy(rgb, rng):
    gray = 0.3 * cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return rng.normal(gray, 1.5).clip(0, 255).astype(np.uint8)


def at_lower_rate(rate_hz, change, path, take):
    first, flip = take
    video, rng = VideoFile(path), np.random.default_rng(0)
    frames = [frame for *_, frame in video.frames()]
    chosen = np.arange(first, len(frames), video.rate_hz / rate_hz).astype(int)
    alerts = alerts_in((change(frames[i].rgb, rng) for i in chosen), fps=rate_hz, flip=flip)
    return [(kind, at_s + first / video.rate_hz) for kind, at_s in alerts]


@table(slow=True)
def falls_found():
    def whole(path, flip):
        return alerts_in(path, flip=flip)

    rows = [{"Clips": "As filmed", **falls_row(whole, [False, True])}]
    takes = list(itertools.product(range(3), [False, True]))
    for name, way in {
        "At 10 frames a second": (10, lambda rgb, _: rgb),
        "At 5 frames a second": (5, lambda rgb, _: rgb),
        "At 10, grey and half as bright": (10, lambda rgb, _: dim_and_grey(rgb)),
        "At 15, grey, 30% as bright and noisy": (15, dark_and_noisy),
    }.items():
        rows.append({"Clips": name, **falls_row(partial(at_lower_rate, *way), takes)})
    return rows


@table(slow=True)
def falls_elsewhere():
    def watch(folder):
        for path, flip in itertools.product(sorted(folder.glob("*.mp4")), [False, True]):
            pictures = then_held(VideoFile(path), 2)
            yield [kind for kind, _ in alerts_in(pictures, fps=VideoFile(path).rate_hz, flip=flip)]

    rows = []
    for folder in sorted(Path(os.environ["FALL_CLIPS"]).iterdir()):
        falls, others = list(watch(folder / "falls")), list(watch(folder / "others"))
        rows.append(
            {
                "Clips": folder.name,
                "Falls found": f"{sum(each.count('fall') == 1 for each in falls)} of {len(falls)}",
                "Other clips with an alert": f"{sum(map(bool, others))} of {len(others)}",
            }
        )
    return rows


def then_held(video, seconds):
    for *_, frame in video.frames():
        yield frame.rgb
    yield from [frame.rgb] * round(seconds * video.rate_hz)


@table(slow=True)
def falls_live():
    def watch(path):
        """After a second of the first frame, since a camera is on before anyone falls."""
        rate_hz, pictures = VideoFile(path).rate_hz, [f.rgb for *_, f in VideoFile(path).frames()]
        second = round(rate_hz)
        pictures = pictures[:1] * second + pictures + pictures[-1:] * second
        return [kind for kind, _ in alerts_in(pictures, fps=rate_hz, realtime=True)]

    (falls, others), rows = home_clips(), []
    for whole_s in (0.1, 0.3):
        with slowed(whole_s):
            rows.append(
                {
                    "Network, ms": round(1e3 * whole_s),
                    f"Falls found, of {len(falls)}": sum(watch(path) == ["fall"] for path in falls),
                    f"Alerts in the other {len(others)}": sum(len(watch(path)) for path in others),
                }
            )
    return rows


@table(slow=True)
def falls_slowed():
    rest = {"zones": "all=0,0 1,0 1,1 0,1", "rest_zones": "all"}
    rows = []
    for where, options in {"On the floor": {}, "In a rest zone": rest}.items():
        told = [slowed_and_held(path, **options) for path in home_clips()[0]]
        counts = {
            f"`{kind}`": sum(kind in each for each in told) for kind in ("down", "fall", "up")
        }
        rows.append({"Slowed and held": where, **counts})
    return rows


@table(slow=True)
def falls_false():
    sets = {
        "`mot/`": [path_of(name) for name in VIDEOS],
        "`clips/`": sorted(DATA.glob("clips/*.mp4")),
        "Intel's sample": [MIRROR / "one-by-one-person-detection.mp4"],
    }
    return [
        {
            "Videos": name,
            "Seconds": round(sum(VideoFile(path).duration_us for path in paths) / 1e6),
            "Alerts": sum(len(alerts_in(path)) for path in paths),
        }
        for name, paths in sets.items()
    ]
