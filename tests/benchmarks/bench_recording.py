"""What a recording costs, and how far its compression moves the people that a replay finds."""

import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinesight import Pipeline
from kinesight.recording import RecordingOutput
from kinesight.recording.source import RecordingSource
from kinesight_drivers.frames.frame import ArrayFrame
from tests.benchmarks.bench_analytics import alerts_in, home_clips
from tests.benchmarks.harness import side_by_side, table
from tests.media import write_video
from tests.reference import DATA, MIRROR


def record(path, packets, **options):
    output = RecordingOutput(path, **options)
    for packet in packets:
        output.write(packet)
    output.close()


def cost(path, packets, **options):
    def read():
        for packet in RecordingSource(path).packets():
            _ = packet.frame and packet.frame.rgb

    write_s, read_s = side_by_side(
        lambda: record(path, packets, **options), read, seconds=0, rounds=2, clock=time.process_time
    )
    length_s = (packets[-1].t_us - packets[0].t_us) / 1e6 * len(packets) / (len(packets) - 1)
    return {
        "GB an hour": path.stat().st_size / length_s * 3600 / 1e9,
        "Write, CPU ms a packet": 1e3 * write_s / len(packets),
        "Read, CPU ms a packet": 1e3 * read_s / len(packets),
    }


def difference(replayed, original):
    """Each original person is compared with the nearest one in the replay."""
    shifts = []
    for after, before in zip(replayed, original, strict=True):
        for person in before.people:
            joints = person.keypoints[:, 2] > 0.3
            length_px = max(np.ptp(person.keypoints[:, :2], axis=0))
            distances = [
                np.linalg.norm((other.keypoints - person.keypoints)[joints, :2], axis=1)
                for other in after.people
            ]
            if joints.any():
                shifts.append(min(map(np.median, distances), default=np.inf) / length_px)
    is_found = np.less(shifts, 0.25)
    return {
        "People found again, %": 100 * is_found.mean(),
        "Keypoints move by, %": 100 * float(np.median(np.compress(is_found, shifts))),
    }


def frames_of(path, **options):
    return [p.frame for p in Pipeline(path, poses=False, **options)]


def scenes(folder):
    """Each as the packets of a run with default settings."""
    yield "File, 768x576 at 10 fps", list(Pipeline(DATA / "mot/PETS09-S2L1/vtest.avi", end=6))
    yield "Moving camera, 960x540 at 30 fps", list(Pipeline(DATA / "mot/MOT16-09/video.mp4", end=2))
    frames = frames_of(DATA / "home/s1_ADL_16.mp4", end=2)
    pictures = [frame.resized(1920, 1080) for frame in frames]
    options = {"preset": "ultrafast", "b": "4M", "g": "60"}
    stream = write_video(folder / "stream.mp4", pictures, rate=30, options=options)
    yield "H.264 camera, 1920x1080 at 30 fps", list(Pipeline(stream))
    random = np.random.default_rng(0)
    noisy = [
        np.clip(frame.rgb + random.normal(0, 3, (480, 640, 1)), 0, 255).astype(np.uint8)
        for frame in frames_of(DATA / "home/s1_Fall_13.mp4")
    ]
    yield "Raw camera, 640x480 at 30 fps", list(Pipeline(noisy, fps=30))


@table
def recording_frames():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.mcap"
        for name, original in scenes(Path(folder)):
            packets = [replace(each, frame=ArrayFrame(each.frame.rgb)) for each in original]
            for kind in ("h264", "jpeg"):
                row = {"Source": name, "Stored as": kind, **cost(path, packets, record_frames=kind)}
                rows.append(row | difference(Pipeline(path), original))
    return rows


@table
def recording_other():
    people = list(Pipeline(DATA / "mot/TUD-Campus/video.mp4", end=2))
    events = list(Pipeline(MIRROR / "evt2.raw"))
    with tempfile.TemporaryDirectory() as folder:
        return [
            {"Content": name, **cost(Path(folder) / "a.mcap", packets, **options)}
            for name, packets, options in (
                ("640x480 at 25 fps, as PNG", people, {"record_frames": "png"}),
                ("The same under `privacy`", people, {"privacy": True}),
                ("5 million events a second, in 10 ms windows", events, {}),
            )
        ]


@table(slow=True)
def recording_falls():
    falls, others = home_clips()
    found = {
        "The first run": Counter(),
        "A replay of h264": Counter(),
        "A replay of jpeg": Counter(),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.mcap"
        for clip in (*falls, *others):
            packets = list(Pipeline(clip, poses=False))
            for name, counts in found.items():
                if is_replay := "replay" in name:
                    record(path, packets, record_frames=name.split()[-1])
                alerts = alerts_in(path if is_replay else clip)
                counts[clip in falls] += any(kind == "fall" for kind, _ in alerts)
    return [
        {
            "Run": name,
            f"Clips with a `fall`, of {len(falls)} falls": counts[True],
            f"Of the other {len(others)}": counts[False],
        }
        for name, counts in found.items()
    ]
