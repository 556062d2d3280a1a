"""The person tracker: identities, smoothing, the activity gate, and what they cost."""

import itertools
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from kinesight import Pipeline
from kinesight.pose import PoseDetector
from kinesight.tracking import PersonTracker, body_boxes
from kinesight.tracking.tracker import pose_arrays
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.video import VideoFile
from tests.benchmarks.harness import table
from tests.media import write_video
from tests.reference import DATA, MIRROR
from tests.tracking.scoring import VIDEOS, accumulate, rows_of, scores

ROOM = DATA / "clips/one_person_enter_leave.mp4"
FAST_VIDEOS = ("MOT16-09", "TUD-Campus")


def path_of(name):
    return DATA / "mot" / name / VIDEOS[name]


@cache
def run(name, **options):
    """The pipeline's tracks and the network's poses, frame by frame."""
    results = [
        (rows_of(packet.people), packet.detection and packet.detection.poses)
        for packet in Pipeline(path_of(name), **options)
    ]
    return tuple(zip(*results, strict=True))


def judged(name, frames):
    return accumulate(DATA / "mot" / name, frames)


def corners_of(poses, threshold):
    keypoints, pose_scores = pose_arrays(poses.best(len(poses), threshold))
    boxes = body_boxes(keypoints)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), pose_scores


def as_rows(ids, corners):
    corners = np.reshape(corners, (-1, 4))
    return np.column_stack([ids, corners[:, :2], corners[:, 2:] - corners[:, :2]])


def bytetrack(detections, rate_hz, threshold, memory_s):
    from supervision import Detections
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(
        lost_track_buffer=30 * memory_s,
        frame_rate=rate_hz,
        track_activation_threshold=threshold + 0.1,
        high_conf_det_threshold=threshold,
    )
    for poses in detections:
        corners, pose_scores = corners_of(poses, 0.1)
        found = tracker.update(Detections(corners, confidence=pose_scores))
        known = found.tracker_id >= 0
        yield as_rows(found.tracker_id[known], found.xyxy[known])


def norfair(detections, rate_hz, threshold, memory_s):
    from norfair import Detection, Tracker

    tracker = Tracker("iou", 0.7, round(rate_hz * memory_s), initialization_delay=2)
    for poses in detections:
        corners, _ = corners_of(poses, threshold)
        found = tracker.update([Detection(box.reshape(2, 2)) for box in corners])
        found = [person for person in found if person.live_points.any()]
        yield as_rows([person.id for person in found], [person.estimate for person in found])


def best_of(peer):
    """The peer at the best of a few settings, chosen on these very videos."""
    results = []
    for settings in itertools.product((0.3, 0.45, 0.6), (1, 3)):
        accumulators = []
        for name in VIDEOS:
            _, detections = run(name, score_threshold=0.1, track=False, gate=False)
            rate_hz = VideoFile(path_of(name)).rate_hz
            accumulators.append(judged(name, peer(detections, rate_hz, *settings)))
        results.append(scores(accumulators))
    return max(results, key=lambda result: result["IDF1"])


@table(slow=True)
def tracking_accuracy():
    ours = {name: judged(name, run(name)[0]) for name in VIDEOS}
    ungated = [judged(name, run(name, gate=False)[0]) for name in VIDEOS]
    return [
        {"Tracker": "Kinesight", "Video": "all three", **scores(ours.values())},
        {"Tracker": "ByteTrack", "Video": "all three", **best_of(bytetrack)},
        {"Tracker": "norfair", "Video": "all three", **best_of(norfair)},
        {"Tracker": "Kinesight, `--no-gate`", "Video": "all three", **scores(ungated)},
        *({"Tracker": "Kinesight", "Video": name, **scores([ours[name]])} for name in VIDEOS),
    ]


@table(slow=True)
def tracking_detect_every():
    rows = []
    for every in (1, 2, 4, 8):
        options = {"detect_every": every} if every > 1 else {}
        each = {name: judged(name, run(name, **options)[0]) for name in FAST_VIDEOS}
        alone = {f"IDF1, {name}": scores([each[name]])["IDF1"] for name in each}
        rows.append({"`--detect-every`": every, **scores(each.values()), **alone})
    return rows


def decoded(path, count=None):
    frames = itertools.islice(VideoFile(path).frames(), count)
    return [(t_us, frame) for _, t_us, frame in frames]


@cache
def detected(path, count=None):
    detector = PoseDetector()
    return [
        (t_us, frame, detector.scan(frame, detector.settings))
        for t_us, frame in decoded(path, count)
    ]


def stretches(frames):
    """Raw and smoothed keypoints `[n, 5, 17, 3]` of each five detections in a row."""
    histories = defaultdict(dict)
    raw, smooth = PersonTracker(smooth=False), PersonTracker()
    for index, (t_us, frame, poses) in enumerate(frames):
        others = [person for person in smooth.update(t_us, poses, frame) if person.detected]
        for person in raw.update(t_us, poses, frame):
            if person.detected and others:
                twin = min(others, key=lambda other: np.abs(other.box - person.box).sum())
                histories[person.id, twin.id][index] = (person.keypoints, twin.keypoints)
    windows = [
        [history[index + step] for step in range(5)]
        for history in histories.values()
        for index in history
        if all(index + step in history for step in range(5))
    ]
    return np.moveaxis(np.array(windows), 2, 0)


def noisy_still(rate_hz=30):
    """A real frame of someone standing, repeated under a sensor's noise."""
    detector, rng = PoseDetector(), np.random.default_rng(0)
    rgb = decoded(ROOM)[70][1].rgb
    for index in range(90):
        frame = ArrayFrame(np.clip(rgb + rng.normal(0, 3, rgb.shape), 0, 255).astype(np.uint8))
        yield index * 1_000_000 // rate_hz, frame, detector.scan(frame, detector.settings)


@table
def tracking_smoothing():
    rows = []
    inputs = {
        "One frame with noise, 30 fps": noisy_still(),
        "A room, 10 fps": detected(ROOM),
        "A shop aisle, 15 fps": detected(DATA / "clips/store_aisle_three_people.mp4"),
        "TUD-Campus, 25 fps": detected(path_of("TUD-Campus")),
        "MOT16-09, 30 fps": detected(path_of("MOT16-09"), 150),
    }
    for name, frames in inputs.items():
        frames = list(frames)
        raw, smooth = stretches(frames)
        sure = raw[..., 2].min(axis=1) >= 0.5
        raw, smooth = raw[..., :2], smooth[..., :2]
        step_px = (raw[:, 4] - raw[:, 0] + raw[:, 3] - raw[:, 1]) / 6
        heights_px = np.ptp(raw[:, 2, :, 1], axis=1)
        rate_hz = 1e6 / (frames[1][0] - frames[0][0])
        pace = np.linalg.norm(np.median(step_px, axis=1), axis=1) * rate_hz / heights_px
        standing, walking = sure & (pace < 0.05)[:, None], sure & (pace > 0.3)[:, None]
        row = dict.fromkeys(["Input", "Jitter, px", "Smoothed, px", "Ratio", "Lag, frames"])
        row["Input"] = name
        if standing.sum() > 200:
            before, after = (
                np.linalg.norm(points[:, 3] - points[:, 2], axis=2)[standing].mean().item()
                for points in (raw, smooth)
            )
            row |= {"Jitter, px": before, "Smoothed, px": after, "Ratio": after / before}
        if walking.sum() > 200:
            behind, steps = (raw[:, 2] - smooth[:, 2])[walking], step_px[walking]
            row["Lag, frames"] = round(((behind * steps).sum() / (steps**2).sum()).item(), 2)
        rows.append(row)
    return rows


@table
def tracking_gate():
    empty = [frame.rgb for _, frame in decoded(ROOM, 4)]
    with tempfile.TemporaryDirectory() as folder:
        pictures = (empty + empty[::-1]) * 75
        video = write_video(Path(folder, "empty.mp4"), pictures, rate=30, options={"crf": "18"})
        Pipeline(video, end=0.2).run()
        cpu_ms = {}
        for gate in (False, True):
            started = time.process_time()
            Pipeline(video, gate=gate).run()
            cpu_ms[gate] = 1e3 * (time.process_time() - started) / len(pictures)
    return [
        {
            "CPU ms a frame, `--no-gate`": cpu_ms[False],
            "With the gate": cpu_ms[True],
            "Share": cpu_ms[True] / cpu_ms[False],
        }
    ]


@table(slow=True)
def tracking_waking():
    video = MIRROR / "one-by-one-person-detection.mp4"
    ungated = [
        (packet.t_us, len(packet.detection.poses), len(packet.people))
        for packet in Pipeline(video, gate=False)
    ]
    t_us, poses, people = np.array(ungated).T
    ran, gated = np.array([(p.detection is not None, len(p.people)) for p in Pipeline(video)]).T
    # An entrance is the first pose after a second with none, if someone is there a second later.
    entrances = [
        index
        for index in range(10, len(poses) - 10)
        if poses[index] and not poses[index - 10 : index].any() and people[index + 10]
    ]
    delays_ms, ungated_ms = (
        np.array([t_us[i + counts[i:].astype(bool).argmax()] - t_us[i] for i in entrances]) / 1e3
        for counts in (gated, people)
    )
    return [
        {
            "Entrances": len(entrances),
            "Median delay, ms": np.median(delays_ms).item(),
            "Longest, ms": max(delays_ms).item(),
            "Within 200 ms": int((delays_ms <= 200).sum()),
            "Longest behind `--no-gate`, ms": (delays_ms - ungated_ms).max().item(),
            "Frames": len(ran),
            "Rested": int((ran == 0).sum()),
            "With another head count than `--no-gate`": int((gated != people).sum()),
        }
    ]


@table
def tracking_cost():
    rows = []
    for name in VIDEOS:
        frames = detected(path_of(name), 150)
        best_s, people = np.inf, 0
        for _ in range(4):
            tracker, started = PersonTracker(), time.thread_time()
            people = sum(len(tracker.update(t_us, poses, frame)) for t_us, frame, poses in frames)
            best_s = min(best_s, time.thread_time() - started)
        size = f"{frames[0][1].width}x{frames[0][1].height}"
        rows.append(
            {
                "Video": name,
                "Size": size,
                "People": people / len(frames),
                "ms a frame": 1e3 * best_s / len(frames),
            }
        )
    return rows
