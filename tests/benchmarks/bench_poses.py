"""The pose network and its decoders, beside Coral's recipe."""

import functools
import time
from unittest import mock

import cv2
import numpy as np

from kinesight.pose import PoseDetector, Poses, decode_poses
from kinesight.pose.voting import vote_poses
from kinesight.settings import PoseSettings
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import strip
from tests.benchmarks.harness import DOCS, side_by_side, table
from tests.pose.reference import (
    STOCK,
    Coco,
    agreement_with_coral,
    dequantised,
    keypoints_near_corals_reference,
    recorded_outputs,
    stock_file,
)
from tests.reference import DATA, MIRROR

EVALUATION = {"max_poses": 20, "score_threshold": 0.05}
SWEEPS = {
    "max_poses": [1, 2, 3, 5, 10, 20],
    "score_threshold": [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7],
    "nms_radius": [2, 5, 10, 20, 30, 50],
    "refine_steps": [0, 1, 2, 3, 5, 10],
    "size": ["321x241", "481x353", "641x481", "801x601", "961x721", "1281x961"],
}


def shipped_network(size="481_641"):
    return CpuNetwork(strip((MIRROR / f"{STOCK.format(size, '')}.tflite").read_bytes()))


def stretched(frame, width=641, height=481):
    return cv2.resize(frame.rgb, (width, height))


@table
def pose_agreement():
    def decode(outputs, **options):
        return decode_poses(*outputs, **options)

    total, matched = agreement_with_coral(DATA, decode)
    rows = {"Poses within 0.05 px of libcoral's, on the same outputs": f"{matched} of {total}"}
    for height, width in ((353, 481), (481, 641), (721, 1281)):
        near = keypoints_near_corals_reference(DATA, MIRROR, height, width)
        rows[f"Keypoints within 4 px of Coral's reference, {width}x{height}"] = f"{near} of 34"
    crowd = read_image(next(DATA.glob("crowd/*.jpg")))
    coral = decode_poses(*shipped_network("721_1281").run(stretched(crowd, 1281, 721)))
    ours = PoseDetector(size="1281x721", max_poses=40).detect(crowd)
    rows["People in the Solvay photograph, with Coral's parameters"] = f"{len(coral)} of 29"
    rows["The same with `--size 1281x721 --max-poses 40`"] = f"{len(ours)} of 29"
    return [{"Check": check, "Result": result} for check, result in rows.items()]


@table
def pose_speed():
    frame = read_image(MIRROR / "test_couple.jpg")
    picture, shipped = stretched(frame), shipped_network()
    rewritten = CpuNetwork(stock_file("posenet", "tflite").content)
    plain, refining = (PoseDetector(threads=1, inference="cpu", refine=on) for on in (False, True))
    calls = {
        "The network as shipped, uint8": lambda: shipped.run(picture),
        "The network as rewritten, int8": lambda: rewritten.run(picture),
        "One run of `PoseDetector`": lambda: plain.scan(ArrayFrame(picture), plain.settings),
        "The same with `refine`, two people": lambda: refining.scan(
            ArrayFrame(picture), refining.settings
        ),
    }
    times_s = side_by_side(*calls.values(), seconds=3, clock=time.thread_time)
    return [
        {"Call": name, "ms": 1e3 * time_s, "Speed against shipped": times_s[0] / time_s}
        for name, time_s in zip(calls, times_s, strict=True)
    ]


@table
def decoder_speed():
    def measure(outputs):
        floats, settings = dequantised(outputs), PoseSettings()
        return side_by_side(
            lambda: decode_poses(*outputs),
            lambda: decode_poses(*floats),
            lambda: vote_poses(outputs, 16, settings),
            seconds=0.05,
        )

    photos = [recorded_outputs(path) for path in DATA.glob("decoder/coco*.npz")]
    inputs = {
        "Couple, 641x481": [recorded_outputs(DATA / "decoder/couple_481_641.npz")],
        "COCO photos, 641x481": [each for each in photos if len(each[0].values) == 31],
        "Solvay, 1281x721": [recorded_outputs(DATA / "decoder/solvay.npz")],
    }
    columns = ("`decode_poses`, quantised, ms", "float, ms", "The detector's decoder, ms")
    return [
        {
            "Outputs": name,
            **dict(zip(columns, 1e3 * np.mean([*map(measure, each)], 0), strict=True)),
        }
        for name, each in inputs.items()
    ]


@table(slow=True)
def pose_accuracy():
    coco, shipped = Coco(DATA), shipped_network()

    def coral(frame, **options):
        poses = decode_poses(*shipped.run(stretched(frame)), **options)
        scale = (frame.width / 641, frame.height / 481)
        return Poses((poses.keypoints + 0.5) * scale - 0.5, poses.keypoint_scores, poses.scores)

    def ours(**options):
        return PoseDetector(inference="cpu", threads=1, **EVALUATION | options).detect

    with mock.patch("kinesight_drivers.inference.runtimes.cpu.Cpu.resizes", False):
        padding = ours()
    rows = []
    for name, detect in {
        "Coral as shipped: 10 poses, threshold 0.2": coral,
        "Coral's network and decoder": functools.partial(coral, **EVALUATION),
        "Kinesight, padded to 641x481 as for an Edge TPU": padding,
        "Kinesight": ours(),
        "Kinesight at its default threshold, 0.3": ours(score_threshold=0.3),
        "Kinesight with `--refine`": ours(refine=True),
    }.items():
        found = {i: detect(coco.frame(i)) for i in coco.ids}
        parts = {"AP": coco.ids, "First half": coco.ids[::2], "Second half": coco.ids[1::2]}
        scores = {k: coco.average_precision({i: found[i] for i in ids}) for k, ids in parts.items()}
        rows.append({"Recipe": name, **{part: f"{ap:.3f}" for part, ap in scores.items()}})
    return rows


@table(slow=True)
def pose_parameters():
    """Vary one setting at a time, and draw the plot."""
    coco = Coco(DATA)
    frames = {i: coco.frame(i) for i in coco.ids}
    replaying = PoseDetector(inference="cpu", threads=1)
    run, recorded = replaying._dispatcher.run, {}
    for i, frame in frames.items():
        recorded[i] = run("find", lambda model, frame=frame: model.prepare(frame, None))

    def measure(name, value):
        settings = PoseSettings(inference="cpu", threads=1, **EVALUATION | {name: value})
        detector = PoseDetector(settings) if name == "size" else replaying
        found, started_s = {}, time.thread_time()
        for i, frame in frames.items():
            replaying._dispatcher.run = lambda *_, i=i: recorded[i]
            found[i] = detector.scan(frame, settings)
        time_ms = 1e3 * (time.thread_time() - started_s) / len(frames)
        return *coco.score(found), time_ms

    measure("max_poses", 1)  # Loads the kernels.
    results = {name: [measure(name, value) for value in values] for name, values in SWEEPS.items()}
    plot(results)
    return [
        {
            "Setting": f"`{name}`",
            "Values": ", ".join(map(str, SWEEPS[name])),
            "AP": ", ".join(f"{ap:.3f}" for ap, _, _ in points),
        }
        for name, points in results.items()
    ]


def plot(results):
    import matplotlib
    from matplotlib.figure import Figure

    defaults = PoseSettings(size="641x481")
    figure = Figure((11, 5.5), layout="constrained")
    columns = figure.subplots(3, len(results), sharex="col").T
    labels = ("Keypoint AP", "Poses that match a label", "Decoding, ms")
    for axes, (name, points) in zip(columns, results.items(), strict=True):
        values = SWEEPS[name]
        for axis, series, top in zip(axes, zip(*points, strict=True), (0.4, 1, None), strict=True):
            axis.plot([str(value) for value in values], series, "o-", markersize=3)
            axis.set_ylim(0, top or 1.2 * max(series))
            axis.grid(alpha=0.3)
            if getattr(defaults, name) in values:
                axis.axvline(values.index(getattr(defaults, name)), color="grey", linestyle="--")
        axes[0].set_title(name)
        axes[2].tick_params("x", labelrotation=60)
    for axis, label in zip(columns[0], labels, strict=True):
        axis.set_ylabel(label)
    columns[-1][2].set_ylabel("Whole detector, ms")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "poses"}):
        figure.savefig(
            DOCS / "benchmarks/pose_parameters.svg", metadata={"Date": None, "Creator": None}
        )
