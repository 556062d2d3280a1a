"""`kinesight run` as users call it: whole commands, start-up included."""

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
from tests.media import KINESIGHT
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
    while (frame := video.read()[1]) is not None:
        rgb = cv2.cvtColor(cv2.resize(frame, (641, 481)), cv2.COLOR_BGR2RGB)
        network.set_tensor(network.get_input_details()[0]["index"], rgb[None])
        network.invoke()
        outputs = [network.get_tensor(each["index"]) for each in network.get_output_details()]
        finished.append(time.perf_counter())
print((len(finished) - 1) / (finished[-1] - finished[0]), "fps", file=sys.stderr)
"""


def quietly(*command):
    return subprocess.run([str(part) for part in command], check=True, capture_output=True)


def rates(command, frames):
    """Frames a second from the first result on, as the command reports it, and over its life."""
    started = time.perf_counter()
    running = re.search(rb"([\d.]+) fps", quietly(*command).stderr)[1]
    return float(running), frames / (time.perf_counter() - started)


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


@table
def run_rate():
    videos = sorted(DATA.glob("mot/*/v*"))
    frames = sum(VideoFile(video).count for video in videos)
    cases = {
        "`--no-track`": ["--no-track", "--no-gate"],
        "tracking, network on every frame": ["--no-gate"],
        "`--detect-every 4`": ["--detect-every", "4"],
    }
    with tempfile.TemporaryDirectory() as folder:
        stock = Path(folder, "stock.tflite")
        shipped = fetch("posenet_mobilenet_v1_075_481_641_quant_decoder.tflite")
        stock.write_bytes(strip(shipped.read_bytes()))
        out = ["--out", Path(folder, "a.jsonl")]
        commands = {"stock recipe": [sys.executable, "-c", STOCK_RECIPE, stock, *videos]}
        commands |= {name: [KINESIGHT, "run", *videos, *each, *out] for name, each in cases.items()}
        for command in commands.values():
            quietly(*(videos[-1] if part in videos else part for part in command))
        rounds = [[rates(command, frames) for command in commands.values()] for _ in range(3)]
    best = np.max(rounds, axis=0)
    return [
        {
            "Command": name,
            "Frames a second": running,
            "Ratio": f"{running / best[0, 0]:.2f}x",
            "With start-up": whole,
            "Ratio with start-up": f"{whole / best[0, 1]:.2f}x",
        }
        for name, (running, whole) in zip(commands, best, strict=True)
    ]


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

    helps = side_by_side(partial(quietly, KINESIGHT, "--help"), partial(run, "--help"))
    times = {
        "`kinesight --help`": helps[0],
        "`kinesight run --help`": helps[1],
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
