"""Sampling a long video beside OpenCV and a full decode, and `batch` beside a shell loop."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from kinesight.clips import VideoFrames
from kinesight.samplers import TemporalSegmentSampler, frame_idx_to_list
from tests.benchmarks.harness import side_by_side, table
from tests.reference import DATA

_RATE_HZ = 30
_FOOTAGE = DATA / "mot/MOT16-09/video.mp4"


def _encode(path, count, size, keyframe_every, vary_rate=False):
    with av.open(_FOOTAGE) as source, av.open(path, "w") as out:
        options = {"preset": "veryfast", "g": str(keyframe_every), "sc_threshold": "0"}
        stream = out.add_stream("libx264", rate=_RATE_HZ, options=options)
        stream.width, stream.height = size
        for index, frame in enumerate(islice(source.decode(video=0), count)):
            frame.pts = index + (index * index // count if vary_rate else 0)
            frame.time_base, frame.pict_type = Fraction(1, _RATE_HZ), 0
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))


def _repeat(piece, path, seconds):
    """A long video without the cost of encoding one: the same packets again and again."""
    with av.open(piece) as source, av.open(path, "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        unit = source.streams.video[0].time_base
        packets = [
            (bytes(each), each.pts, each.dts, each.is_keyframe)
            for each in source.demux(video=0)
            if each.size
        ]
        lap = max(pts for _, pts, _, _ in packets) + round(1 / _RATE_HZ / unit)
        for start in range(0, round(seconds / unit), lap):
            for payload, pts, dts, is_keyframe in packets:
                packet = av.Packet(payload)
                packet.pts, packet.dts, packet.is_keyframe = start + pts, start + dts, is_keyframe
                packet.stream, packet.time_base = stream, unit
                out.mux(packet)


def _by_opencv(path, sampler):
    capture = cv2.VideoCapture(str(path))
    frames = []
    for index in frame_idx_to_list(sampler.sample(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))):
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        frames.append(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))
    return np.stack(frames)


def _by_full_decode(path, indices):
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        frames = enumerate(container.decode(video=0))
        return np.stack([f.to_ndarray(format="rgb24") for i, f in frames if i in indices])


def _sampling_row(folder, name, keyframe_every, vary_rate):
    piece, path = folder / "piece.mp4", folder / name
    _encode(piece, 250 // keyframe_every * keyframe_every, (640, 360), keyframe_every, vary_rate)
    _repeat(piece, path, seconds=600)
    sampler = TemporalSegmentSampler(8, 1, test=True)
    clip = VideoFrames(path).sample(sampler)
    began = time.perf_counter()
    truth = _by_full_decode(path, set(clip.indices.tolist()))
    full_s = time.perf_counter() - began
    ours_s, opencv_s = side_by_side(
        lambda: VideoFrames(path).sample(sampler), lambda: _by_opencv(path, sampler)
    )

    def right(frames):
        return f"{sum(map(np.array_equal, frames, truth))} of 8"

    return {
        "File": f"{path.suffix[1:].upper()}, keyframe every {keyframe_every}"
        + (", varying rate" if vary_rate else ""),
        "Kinesight ms": 1e3 * ours_s,
        "Full decode ms": 1e3 * full_s,
        "Speed-up": full_s / ours_s,
        "OpenCV ms": 1e3 * opencv_s,
        "Speed-up over OpenCV": opencv_s / ours_s,
        "Right frames": right(clip.frames),
        "OpenCV's": right(_by_opencv(path, sampler)),
    }


@table
def clip_sampling():
    cases = [
        ("a.mp4", 250, False),
        ("b.mp4", 30, False),
        ("c.mp4", 60, True),
        ("d.mkv", 250, False),
    ]
    with tempfile.TemporaryDirectory() as folder:
        return [_sampling_row(Path(folder), *case) for case in cases]


def _timed(script, folder):
    """Seconds on the wall and on the cores."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    busy_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return time.perf_counter() - began, busy_s


@table(slow=True)
def batch_of_short_files():
    scripts = {
        "Shell loop over `run`": "for f in in/*; do kinesight run $f --out loop/$f.jsonl; done",
        "`kinesight batch poses`": "kinesight batch poses in --out batch",
        "The same with `--workers 1`": "kinesight batch poses in --out one --workers 1",
        "A rerun, with nothing to do": "kinesight batch poses in --out batch",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").mkdir()
        _encode(folder / "piece.mp4", 10, (640, 360), 10)
        for number in range(200):
            shutil.copy(folder / "piece.mp4", folder / f"in/{number}.mp4")
        _timed("kinesight run piece.mp4", folder)  # compiles the kernels and prepares the model
        times = {way: _timed(script, folder) for way, script in scripts.items()}
    loop_s = next(iter(times.values()))[0]
    return [
        {
            "Way": way,
            "Seconds": s,
            "Speed-up": loop_s / s,
            "CPU seconds": busy,
            "Cores busy": busy / s,
        }
        for way, (s, busy) in times.items()
    ]
