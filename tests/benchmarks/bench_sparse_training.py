"""What the sparse networks learn. Each table trains from nothing, on one thread."""

import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

from kinesight import Pipeline
from kinesight.events import read_events, write_events
from kinesight.events.windows import shifted
from kinesight.sparse import EventLabeller, load_model
from kinesight.sparse.training import Scores, Trainer, evaluate, read_dataset
from kinesight.sparse.training.cloud_files import read_cloud
from kinesight_drivers.events.layout import join
from tests.benchmarks.harness import table
from tests.events.scenes import followed, noise
from tests.reference import DATA
from tests.sparse.scenes import write_rooms

KINESIGHT = [sys.executable, "-m", "kinesight"]


def percent(share):
    return f"{share:.1%}"


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def nearest_neighbour(train, test):
    def picture(path):
        events = read_events(path)
        counts = np.bincount(events["y"] * 34 + events["x"], minlength=34 * 34)
        return counts / np.linalg.norm(counts)

    likeness = np.array(list(map(picture, test))) @ np.array(list(map(picture, train))).T
    return [train[index].parent.name for index in likeness.argmax(axis=1)]


def replay_without_torch(files, model, scratch):
    """Each file's last label from `kinesight run`, where importing torch fails."""
    (scratch / "torch.py").write_text("raise ImportError('torch is not installed')")
    lines = subprocess.check_output(
        [*KINESIGHT, "run", *files, "--classify", model, "--out", "-"],
        env={**os.environ, "PYTHONPATH": str(scratch)},
    )
    last = {Path(r["source"]).name: r["label"] for r in map(json.loads, lines.splitlines())}
    return [last[file.name] for file in files]


def stream_labels(files, model, scratch):
    """The truth and the label of each settled window, with each digit played three times."""
    parts, spans, end_us = [], [], 0
    for index in np.random.default_rng(0).permutation(len(files)):
        events, start_us = read_events(files[index]), end_us
        for _ in range(3):
            parts.append(shifted(events, end_us))
            end_us += int(events["t"].max()) + 1
        spans.append((start_us, end_us, files[index].parent.name))
    write_events(scratch / "stream.h5", join(parts), size=(34, 34))
    packets = Pipeline(scratch / "stream.h5", classify=model, threads=1)
    labels = {packet.t_us: packet.extras["label"] for packet in packets}
    window_us = load_model(model).encoding.window_us
    return np.array(
        [
            (truth, label)
            for start_us, end_us, truth in spans
            for t_us, label in labels.items()
            if start_us + window_us <= t_us <= end_us
        ]
    ).T


def labels_of_strangers(model):
    """For noise, and for recordings of other things."""
    noisy = [
        answer
        for rate_hz in (0.06, 0.5, 5, 50)
        for answer in followed(
            EventLabeller(load_model(model), (34, 34)), noise(rate_hz, 2, (0, 0, 34, 34))
        ).values()
    ]
    names = "dvs320x240.aedat4", "ros_vga_triggers_evt3.raw", "sparklers_evt2.raw"
    names += "ncaltech_faces_easy_0001.bin", "ncars_obj_004397_td.dat"
    packets = Pipeline(*(DATA / "events" / name for name in names), classify=model, threads=1)
    return [each and each.label for each in noisy], [each.extras["label"] for each in packets]


def digit_rows(root, model):
    def row(name, truth, labels):
        labels = np.array(labels, object)
        null = np.equal(labels, None)
        right = null if truth is None else truth == labels
        shares = {"Right": percent(right.mean()), "Null": percent(null.mean())}
        return {"Input": name, "Answers": len(labels), **shares}

    train, test = (sorted(root.glob(f"digits/{split}/*/*.bin")) for split in ("train", "test"))
    truth = np.array([file.parent.name for file in test], object)
    noisy, others = labels_of_strangers(model)
    return [
        row("Test digits as a stream: settled windows", *stream_labels(test, model, root)),
        row("Each test digit alone: the last line", truth, replay_without_torch(test, model, root)),
        row(
            "The same by the nearest neighbour of the counts", truth, nearest_neighbour(train, test)
        ),
        row("Noise, at 0.06 to 50 events a second in each pixel", None, noisy),
        row("Five recordings of other things", None, others),
    ]


@table(slow=True)
def sparse_digits():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for archive in (DATA / "nmnist_small").glob("*.tar.gz"):
            with tarfile.open(archive) as files:
                files.extractall(root / "digits", filter="data")
        model, before = root / "digits.safetensors", children_cpu_s()
        command = [*KINESIGHT, "train", root / "digits", "--out", model, "--threads", "1"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        print(f"training took {children_cpu_s() - before:.0f} s of CPU", file=sys.stderr)
        return digit_rows(root, model)


def train_and_score(root, **options):
    started = time.process_time()
    data = read_dataset(root, threads=1, holdout=0, **options)
    model = Trainer(data, threads=1, **options).fit()
    return model, evaluate(model, data.test), time.process_time() - started


# The classes with at least a hundred points on each side of the scan.
STREET = {
    40: "road",
    48: "sidewalk",
    51: "fence",
    70: "vegetation",
    71: "trunk",
    72: "terrain",
    80: "pole",
    81: "sign",
}


def per_point_baseline(train, test):
    """A perceptron with two hidden layers, on each point's remission, height and range."""
    import torch

    def arrays(cloud):
        cloud = cloud.part(np.isin(cloud.labels, list(STREET)))
        distance = np.hypot(*cloud.points[:, :2].T)
        features = np.column_stack([cloud.colours, cloud.points[:, 2], np.log(distance)])
        labels = np.searchsorted(list(STREET), cloud.labels)
        return torch.tensor(features, dtype=torch.float32), torch.tensor(labels)

    started = time.process_time()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    nn, (features, labels), steps = torch.nn, arrays(train), 3000
    network = nn.Sequential(
        nn.BatchNorm1d(3),
        nn.Linear(3, 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, len(STREET)),
    )
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimiser, steps, 0.9)
    for batch in torch.randint(len(labels), (steps, 512)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(features[batch]), labels[batch]).backward()
        optimiser.step()
        schedule.step()
    features, labels = arrays(test)
    scores = Scores(len(STREET))
    scores.add(labels, network.eval()(features).argmax(dim=1))
    return scores, time.process_time() - started


@table(slow=True)
def sparse_street():
    scan = read_cloud(DATA / "semantickitti/000000.bin")
    parts = {"train": scan.part(scan.points[:, 0] > 0), "test": scan.part(scan.points[:, 0] < -1)}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "classes.json").write_text(json.dumps(STREET))
        for split, cloud in parts.items():
            (root / split).mkdir()
            np.savez(root / split / "scan.npz", **vars(cloud))
        _, *network = train_and_score(
            root, voxel_m=0.15, height=True, crop_points=16_000, epochs=200
        )
    results = {
        "MinkowskiUNet": network,
        "Per-point perceptron": per_point_baseline(*parts.values()),
    }
    return [
        {
            "Method": name,
            "mIoU": percent(scores.mean_iou),
            "mAcc": percent(scores.mean_accuracy),
            "Accuracy": percent(scores.accuracy),
            **{
                f"IoU {name}": percent(iou)
                for name, iou in zip(STREET.values(), scores.iou, strict=True)
            },
            "Training, CPU s": cpu_s,
        }
        for name, (scores, cpu_s) in results.items()
    ]


@table(slow=True)
def sparse_rooms():
    variants = {
        "3D": {"frames": 1},
        "4D tesseract": {"frames": 3, "kernel": "tesseract"},
        "4D hybrid": {"frames": 3},
        "4D hybrid with CRF": {"frames": 3, "crf": True},
    }
    shared = {"voxel_m": 0.1, "widths": (16, 32, 32), "epochs": 6}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        root = write_rooms(Path(folder), {"train": 40, "test": 12}, frames=5)
        for name, options in variants.items():
            runs = [train_and_score(root, seed=seed, **shared, **options) for seed in range(3)]
            models, scores, cpu_s = zip(*runs, strict=True)
            rows.append(
                {
                    "Network": name,
                    "Weights": f"{sum(a.size for a in models[0].network.state().values()):,}",
                    "mIoU": percent(np.mean([each.mean_iou for each in scores])),
                    "mIoU by seed": ", ".join(percent(each.mean_iou) for each in scores),
                    "mAcc": percent(np.mean([each.mean_accuracy for each in scores])),
                    "Training, CPU s": float(np.mean(cpu_s)),
                }
            )
            print(rows[-1], file=sys.stderr)
    return rows
