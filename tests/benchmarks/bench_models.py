"""Each pose model at each size: accuracy, identities and CPU time.

Ultralytics' figures are measured outside the project, so the plot reads them from the page.
"""

import time

from kinesight import Pipeline
from kinesight.pose import PoseDetector
from tests.benchmarks.harness import DOCS, table
from tests.pose.reference import Coco
from tests.reference import DATA
from tests.tracking.scoring import VIDEOS, accumulate, rows_of, scores

PAGE = DOCS / "benchmarks/models.md"
INT8 = {"model": DATA / "yolo/yolo11n-pose_int8.tflite"}
ONNX = {"model": DATA / "yolo/yolo11n-pose.onnx"}
YOLO_SIZES = ["320x240", "416x312", None]
SERIES = {
    "PoseNet": ({}, ["481x353", None, "961x721"]),
    "PoseNet with `--refine`": ({"refine": True}, [None]),
    "YOLO11n, int8": (INT8, YOLO_SIZES),
    "YOLO11n, int8, no voting": (INT8 | {"refine_steps": 0}, [None]),
    "YOLO11n, int8, with `--refine`": (INT8 | {"refine": True}, [None]),
    "YOLO11n, ONNX": (ONNX, YOLO_SIZES),
}


@table(slow=True)
def model_accuracy():
    coco = Coco(DATA)
    frames = {i: coco.frame(i) for i in coco.ids}
    # Pictures of one shape follow each other, as a camera's do.
    order = sorted(frames, key=lambda i: frames[i].width / frames[i].height)
    parts = {"AP": coco.ids, "First half": coco.ids[::2], "Second half": coco.ids[1::2]}
    rows = []
    for name, (options, sizes) in SERIES.items():
        for size in sizes:
            evaluation = {"max_poses": 20, "score_threshold": 0.05, "threads": 1, "size": size}
            with PoseDetector(**evaluation, **options) as detector:
                detector.warm_up()
                started_s = time.process_time()
                found = {i: detector.detect(frames[i]) for i in order}
                time_ms = 1e3 * (time.process_time() - started_s) / len(order)
            row = {"Model": name, "Size": size or "default", "CPU, ms": round(time_ms)}
            for part, ids in parts.items():
                row[part] = f"{coco.average_precision({i: found[i] for i in ids}):.3f}"
            rows.append(row)
    plot(rows + published("Ultralytics"))
    return rows


@table(slow=True)
def model_tracking():
    rows = []
    Pipeline(DATA / "mot/TUD-Campus/video.mp4", **INT8).run()  # Loads the kernels.
    for recipe, gate in (("Kinesight with `--no-gate`", False), ("Kinesight", True)):
        judged, frames, time_s = [], 0, 0.0
        for name, file in VIDEOS.items():
            folder, started_s = DATA / "mot" / name, time.process_time()
            packets = Pipeline(folder / file, gate=gate, **INT8)
            found = [rows_of(packet.people) for packet in packets]
            time_s += time.process_time() - started_s
            frames += len(found)
            judged.append(accumulate(folder, found))
        time_ms = round(1e3 * time_s / frames)
        rows.append({"Tracker": recipe, **scores(judged), "CPU a frame, ms": time_ms})
    return rows


def published(start):
    """The rows of the page's accuracy tables whose first cell begins so."""
    lines = (line.strip("|").split("|") for line in PAGE.read_text().splitlines())
    return [
        dict(zip(("Model", "Size", "CPU, ms", "AP"), map(str.strip, cells), strict=False))
        for cells in lines
        if len(cells) == 6 and cells[0].strip().startswith(start)
    ]


def plot(rows):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((8, 4.8), layout="constrained")
    axis = figure.subplots()
    for name in dict.fromkeys(row["Model"] for row in rows):
        own = [row for row in rows if row["Model"] == name]
        times_ms, precisions = ([float(row[key]) for row in own] for key in ("CPU, ms", "AP"))
        style = "s--" if name.startswith("Ultralytics") else "o-"
        axis.plot(times_ms, precisions, style, label=name.replace("`", ""), markersize=5)
    axis.set(xlabel="CPU time for a picture, ms", ylabel="Keypoint AP")
    axis.set_xlim(left=0)
    axis.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, fontsize="small", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "models"}):
        figure.savefig(DOCS / "benchmarks/models.svg", metadata={"Date": None, "Creator": None})
