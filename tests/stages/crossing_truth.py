"""Crossings of a grid of lines, scored against MOTChallenge's ground truth."""

from collections import Counter

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinesight.core.packet import Packet
from kinesight.core.results import Person
from kinesight.settings import Settings
from kinesight.stages.lines import LineStage
from tests.tracking.scoring import labelled_rows

GRID = {
    **{f"x{n}": ((n / 10, 0), (n / 10, 1)) for n in range(1, 10)},
    **{f"y{n}": ((0, n / 10), (1, n / 10)) for n in range(1, 10)},
}
_RETURN_S = 1.0
_TOLERANCE_S = 1.0


def by_frame(rows):
    """From MOT's rows to one `[n, 5]` for each frame: id, x, y, width and height."""
    numbers = range(1, int(rows[:, 0].max()) + 1)
    return [rows[rows[:, 0] == number, 1:6] - [0, 1, 1, 0, 0] for number in numbers]


def true_crossings(folder, size, rate_hz):
    """`(line, direction, seconds)` whenever labelled feet change sides and stay for a second."""
    truth, crossings = labelled_rows(folder), []
    for id_ in np.unique(truth[:, 1]):
        frames, _, left, top, width, height = truth[truth[:, 1] == id_, :6].T
        feet = {"x": (left - 0.5 + width / 2) / size[0], "y": (top - 0.5 + height) / size[1]}
        for name in GRID:
            inside = (feet[name[0]] > int(name[1]) / 10) == (name[0] == "x")
            kept = []
            for at in np.flatnonzero(np.diff(inside)) + 1:
                seconds = (frames[at] - 1) / rate_hz
                if kept and seconds - kept[-1][2] < _RETURN_S:
                    kept.pop()
                else:
                    kept.append((name, "in" if inside[at] else "out", seconds))
            crossings += kept
    return crossings


def our_crossings(frames, size, rate_hz):
    stage, crossings = LineStage(Settings.of(lines=GRID)), []
    for index, rows in enumerate(frames):
        people = [Person(int(row[0]), 1, row[1:], np.zeros((17, 3))) for row in rows]
        packet = Packet("", index, round(index * 1e6 / rate_hz), *size, people=people)
        stage(packet)
        crossings += [
            (e["line"], e["event"], index / rate_hz) for e in packet.extras["line_events"]
        ]
    return crossings


def tally(true, found):
    """Sums that add up over videos. A match has the line and direction, and nearly the time."""
    sums = Counter(true=len(true), found=len(found))
    for key in {crossing[:2] for crossing in true + found}:
        there, seen = (np.array([c[2] for c in side if c[:2] == key]) for side in (true, found))
        near = np.abs(there[:, None] - seen) <= _TOLERANCE_S
        sums["matched"] += int(near[linear_sum_assignment(near, maximize=True)].sum())
        sums["miscounted"] += abs(len(there) - len(seen))
    return sums


def scores(sums):
    return {
        "Crossings": sums["true"],
        "Totals right": 1 - sums["miscounted"] / sums["true"],
        "Precision": sums["matched"] / sums["found"],
        "Recall": sums["matched"] / sums["true"],
    }
