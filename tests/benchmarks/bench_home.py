"""People at home: falling, lying, keeping still, and not being there at all."""

import itertools
from functools import cache

import cv2
import numpy as np

from kinesight import Pipeline
from kinesight.pose import PoseDetector
from kinesight_drivers.frames.images import read_image
from tests.benchmarks.harness import table
from tests.reference import DATA
from tests.tracking.home import Frames, covers, held, labels, timed_frames


@cache
def detector():
    return PoseDetector(throughput=True)


def people_in(timed, **options):
    return [packet.people for packet in Pipeline(Frames(timed), detector=detector(), **options)]


def same(rgb):
    return rgb


def mirrored(rgb):
    return rgb[:, ::-1]


def dim_and_grey(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) // 2


def smaller(rgb):
    """As in a room twice as large."""
    height, width = rgb.shape[:2]
    return cv2.copyMakeBorder(rgb, 0, height, 0, width, cv2.BORDER_CONSTANT, value=(90, 90, 90))


VARIANTS = {
    "As they are": (None, None, {}),
    "Mirrored": (mirrored, None, {}),
    "At 10 fps": (same, 10, {}),
    "Grey, and half as bright": (dim_and_grey, None, {}),
    "In a picture twice as wide and high": (smaller, None, {}),
    "`--no-gate`": (same, None, {"gate": False}),
    "`--no-follow`": (same, None, {"follow": False}),
}


def judge_clips(change, rate_hz, options):
    exact = frames = fallen = extra_ids = 0
    for name, label in labels().items():
        path = DATA / "home" / name
        if change is None:
            results = [packet.people for packet in Pipeline(path, detector=detector())]
        else:
            timed = ((t_us, change(rgb)) for t_us, rgb in timed_frames(path, rate_hz))
            results = people_in(timed, **options)
        exact += sum(len(people) == 1 for people in results)
        frames += len(results)
        extra_ids += max(0, len({person.id for people in results for person in people}) - 1)
        if edges := label.get("last_body_xyxy"):
            left, top, right, bottom = edges
            edges = (640 - right, top, 640 - left, bottom) if change is mirrored else edges
            fallen += covers(results[-1], edges)
    return {
        "Frames with exactly one person": f"{exact / frames:.1%}",
        "Fallen bodies seen at the end, of 8": fallen,
        "Ids beyond one a clip": extra_ids,
    }


@table(slow=True)
def home_clips():
    return [{"The 15 clips": name, **judge_clips(*each)} for name, each in VARIANTS.items()]


def stills(folder):
    return [read_image(path).rgb for path in sorted((DATA / folder).glob("*.jpg"))]


@table(slow=True)
def home_stills():
    rows = []
    for folder, wanted in (("lying", 1), ("nobody", 0)):
        pictures, row = stills(folder), {}
        for title, options in (("As a still", {}), ("With `--refine`", {"refine": True})):
            found = PoseDetector(**options)
            row[title] = sum(len(found(rgb)) == wanted for rgb in pictures)
        ends = [people_in(held(rgb, 4))[-1] for rgb in pictures]
        row["After 4 s as a noisy video"] = sum(len(people) == wanted for people in ends)
        rows.append({"Pictures": f"`{folder}`: {len(pictures)}", "People in each": wanted, **row})
    return rows


@table(slow=True)
def home_staying():
    kept = {"falls": 0, "others": 0}
    for name, label in labels().items():
        timed = list(timed_frames(DATA / "home" / name))
        end_us, last = timed[-1]
        results = people_in(itertools.chain(timed, held(last, 180, end_us + 100_000, rate_hz=2)))
        ids = {tuple(person.id for person in people) for people in results[len(timed) - 1 :]}
        kept["falls" if "last_body_xyxy" in label else "others"] += [*map(len, ids)] == [1]
    return [{"Lying, of 8": kept["falls"], "Sitting or standing, of 7": kept["others"]}]


def keypoint_errors(results, reference):
    height_px = max(people[0].box[3] for people in reference if people)
    for ours, theirs in zip(results, reference, strict=True):
        if ours and theirs:
            a, b = ours[0].keypoints, theirs[0].keypoints
            sure = np.minimum(a[:, 2], b[:, 2]) >= 0.5
            yield from np.linalg.norm((a - b)[sure, :2], axis=1) / height_px


@table(slow=True)
def gate_keypoints():
    rows = []
    groups = {"A squat": ["s3_ADL_07.mp4"], "The 8 falls": [n for n in labels() if "Fall" in n]}
    groups["The other 6 clips"] = [
        n for n in labels() if n not in itertools.chain(*groups.values())
    ]
    for title, names in groups.items():
        errors, floor = [], []
        for name in names:
            timed = list(timed_frames(DATA / "home" / name))
            free, gated = people_in(timed, gate=False), people_in(timed)
            again = people_in(((t_us, rgb | 1) for t_us, rgb in timed), gate=False)
            errors += keypoint_errors(gated, free)
            floor += keypoint_errors(again, free)
        shares = [f"{s:.1%}" for each in (errors, floor) for s in np.percentile(each, [50, 95])]
        columns = "Median", "95th percentile", "Repeated: median", "Repeated: 95th percentile"
        rows.append({"Clips": title, **dict(zip(columns, shares, strict=True))})
    return rows


@table(slow=True)
def gate_distant():
    from tests.tracking.scoring import accumulate, rows_of

    def in_1080p(rgb):
        canvas = np.full((1080, 1920, 3), 110, np.uint8)
        canvas[360:720, 720:1200] = cv2.resize(rgb, (480, 360), interpolation=cv2.INTER_AREA)
        return canvas

    def found(change, origin, zoom):
        timed = itertools.islice(timed_frames(folder / "vtest.avi"), 300, 600)
        frames = map(rows_of, [[]] * 300 + people_in((t, change(rgb)) for t, rgb in timed))
        events = accumulate(
            folder, [(rows - [0, *origin, 0, 0]) * [1, *[zoom] * 4] for rows in frames]
        )
        return int(events.mot_events.Type.isin(["MATCH", "SWITCH"]).sum())

    folder = DATA / "mot/PETS09-S2L1"
    full, small = found(same, (0, 0), 1), found(in_1080p, (720, 360), 1.6)
    return [{"At full size": full, "At a quarter of the width": small, "Share": small / full}]
