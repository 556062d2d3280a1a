"""Tracks against MOTChallenge ground truth, by motmetrics at IoU 0.5."""

import motmetrics
import numpy as np

VIDEOS = {"MOT16-09": "video.mp4", "PETS09-S2L1": "vtest.avi", "TUD-Campus": "video.mp4"}


def rows_of(people):
    """`[n, 5]`: id, x, y, width and height."""
    return np.array([[person.id or 0, *person.box] for person in people]).reshape(-1, 5)


def labelled_rows(folder):
    truth = np.loadtxt(folder / "gt.txt", delimiter=",")
    return truth[(truth[:, 6] == 1) & ((truth[:, 7] == 1) | ("MOT16" not in folder.name))]


def accumulate(folder, frames):
    """Compare one `rows_of` for each frame with the folder's `gt.txt`."""
    truth = labelled_rows(folder)
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for number, found in enumerate(frames, 1):
        there = truth[truth[:, 0] == number]
        # motmetrics' own iou_matrix calls a function that NumPy 2 has dropped.
        iou = motmetrics.distances.boxiou(there[:, None, 2:6] - [1, 1, 0, 0], found[None, :, 1:])
        accumulator.update(there[:, 1], found[:, 0], np.where(iou >= 0.5, 1 - iou, np.nan))
    return accumulator


def scores(accumulators):
    """IDF1, MOTA and switches over all of them together."""
    names = {"idf1": "IDF1", "mota": "MOTA", "num_switches": "Switches"}
    summary = motmetrics.metrics.create().compute_many(
        list(accumulators), metrics=list(names), generate_overall=True
    )
    return {title: summary[name]["OVERALL"].item() for name, title in names.items()}
