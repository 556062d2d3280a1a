"""`kinesight run` as users call it: whole commands, start-up included."""

import itertools
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import numpy as np

from kinesight_drivers.frames.video import VideoFile
from kinesight_models import fetch
from kinesight_tools import strip
from tests.benchmarks.harness import side_by_side, table, whole_command
from tests.media import KINESIGHT, write_video
from tests.reference import DATA

# The loop that Coral's demos run, less its decoder, which would only slow it further.
STOCK_RECIPE = """
import sys, time, cv2
from ai_edge_litert.interpreter import Interpreter
network = Interpreter(sys.argv[1], num_threads=2)
network.allocate_tensors()
finished = []
for path in sys.argv[2:]:
    video = cv2.VideoCapture(path)
    while len(finished) < 150 and (frame := video.read()[1]) is not None:
        rgb = cv2.cvtColor(cv2.resize(frame, (641, 481)), cv2.COLOR_BGR2RGB)
        network.set_tensor(network.get_input_details()[0]["index"], rgb[None])
        network.invoke()
        outputs = [network.get_tensor(each["index"]) for each in network.get_output_details()]
        finished.append(time.perf_counter())
print((len(finished) - 1) / (finished[-1] - finished[0]), "fps", file=sys.stderr)
"""


def quietly(*command):
    return subprocess.run([str(part) for part in command], check=True, capture_output=True)


def rate(*command):
    """Frames a second from the first result on, as the command reports it."""
    return float(re.search(rb"([\d.]+) fps", quietly(*command).stderr)[1])


def run(*arguments):
    quietly(KINESIGHT, "run", *arguments)


def repeated(source, target, times):
    """The same video several times over, copied without decoding."""
    with av.open(str(target), "w") as out:
        stream, shift = None, 0
        for _ in range(times):
            with av.open(str(source)) as container:
                original = container.streams.video[0]
                stream = stream or out.add_stream_from_template(original)
                for packet in container.demux(original):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
                shift += original.duration
    return target


def panned(source, target, count=300):
    """A window that swings across a video, as a camera in a moving hand would."""
    frames = itertools.islice(VideoFile(source).frames(), count)
    corners = (
        (round(96 + 96 * np.sin(n / 25)), round(50 + 50 * np.sin(n / 17))) for n in range(count)
    )
    pictures = [
        f.rgb[y : y + 432, x : x + 768] for (_, _, f), (x, y) in zip(frames, corners, strict=True)
    ]
    return write_video(target, pictures, rate=30, options={"preset": "veryfast"})


@table
def run_rate():
    crowd, pets = DATA / "mot/MOT16-09/video.mp4", DATA / "mot/PETS09-S2L1/vtest.avi"
    with tempfile.TemporaryDirectory() as folder:
        stock = Path(folder, "stock.tflite")
        shipped = fetch("posenet_mobilenet_v1_075_481_641_quant_decoder.tflite")
        stock.write_bytes(strip(shipped.read_bytes()))
        moving = panned(crowd, Path(folder, "moving.mp4"))
        footage = {
            "15 clips at home": (sorted(DATA.glob("home/*.mp4")), [[]]),
            "PETS: a fixed camera, 10 fps": ([pets], [[]]),
            "MOT16-09: a crowd, 30 fps": ([crowd], [[]]),
            "The same from a moving camera": (
                [moving],
                [[], ["--no-gate"], ["--detect-every", "4"]],
            ),
        }
        run(DATA / "home/s3_Fall_19.mp4")  # compiles
        rows = []
        for name, (videos, cases) in footage.items():
            commands = [
                [sys.executable, "-c", STOCK_RECIPE, stock, *videos],
                *([KINESIGHT, "run", *videos, *f, "--out", Path(folder, "a.jsonl")] for f in cases),
            ]
            theirs, *rates = np.max([[rate(*each) for each in commands] for _ in range(2)], axis=0)
            for flags, ours in zip(cases, rates, strict=True):
                rows.append(
                    {
                        "Footage": name,
                        "Flags": f"`{' '.join(flags)}`" if flags else None,
                        "Stock recipe, fps": theirs,
                        "Kinesight, fps": ours,
                        "Ratio": f"{ours / theirs:.1f}x",
                    }
                )
    return rows


@table
def run_start():
    def first_result(source):
        command = [KINESIGHT, "run", source, "--out", "-"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
            assert job.stdout.readline()
            seconds = time.perf_counter() - started
            job.kill()
        return seconds

    def best(source):
        return min(first_result(source) for _ in range(5))

    libraries = "numpy, numba, av, cv2, click, pydantic.fields, ai_edge_litert.interpreter"
    helps = side_by_side(
        partial(quietly, KINESIGHT, "--help"),
        partial(run, "--help"),
        partial(quietly, sys.executable, "-c", f"import os, {libraries}; os._exit(0)"),
    )
    times = {
        "`kinesight --help`": helps[0],
        "`kinesight run --help`": helps[1],
        "only importing the libraries that video needs": helps[2],
        "first result from a photo": best(fetch("test_couple.jpg")),
        "first result from a video": best(DATA / "mot/TUD-Campus/video.mp4"),
        "first result from events": best(fetch("evt2.raw")),
    }
    return [
        {"From a cold process": name, "Seconds": round(each, 2)} for name, each in times.items()
    ]


@table
def run_memory():
    clip = DATA / "clips/one_person_enter_leave.mp4"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        videos = [repeated(clip, folder / f"{times}.mp4", times) for times in (2, 20)]
        lines, drawn = ["--out", folder / "out.jsonl"], ["--out", folder / "out.mp4"]
        return [
            {
                "Frames of 768x432": VideoFile(video).count,
                "Peak MB, JSONL": whole_command("run", video, *lines)[1],
                "Peak MB, drawn video too": whole_command("run", video, *lines, *drawn)[1],
            }
            for video in videos
        ]
