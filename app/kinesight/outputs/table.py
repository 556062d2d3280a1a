"""One row for each person in each frame: CSV, and the MOTChallenge format."""

import csv
import io
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from kinesight.core.packet import Packet
from kinesight.core.record import person_record
from kinesight.outputs.lines import LineOutput
from kinesight.pose import KEYPOINT_NAMES


def as_text(text: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


_PERSON_COLUMNS = [
    *("id", "score", "detected", "box_x", "box_y", "box_width", "box_height"),
    *(f"{name}_{part}" for name in KEYPOINT_NAMES for part in ("x", "y", "score")),
    "zones",
]


class CsvOutput(LineOutput):
    header = _csv([["frame", "t_us", "source", *_PERSON_COLUMNS, "label", "label_score"]])

    def lines(self, packet: Packet) -> bytes:
        frame = packet.index, packet.t_us, as_text(packet.source)
        rows = [
            chain(
                frame,
                [person["id"], person["score"], int(person["detected"])],
                person["box"],
                *person["keypoints"],
                [as_text(";".join(person.get("zones", ())))],
                _label(person),
            )
            for person in map(person_record, packet.people)
        ]
        if packet.extras.get("label") is not None:  # of the events, and so of nobody
            rows.append(chain(frame, [None] * len(_PERSON_COLUMNS), _label(packet.extras)))
        return _csv(rows)


def _label(labelled: Mapping[str, Any]) -> list[object]:
    return [as_text(labelled.get("label") or ""), labelled.get("label_score")]


class MotOutput(LineOutput):
    """Frames and pixels count from 1, and a person with no identity has -1."""

    def lines(self, packet: Packet) -> bytes:
        rows = []
        for person in packet.people:
            x, y, width, height = person.box.tolist()
            rows.append(
                f"{packet.index + 1},{-1 if person.id is None else person.id},{x + 1:.2f},"
                f"{y + 1:.2f},{width:.2f},{height:.2f},{person.score:.4f},-1,-1,-1\n"
            )
        return "".join(rows).encode()
