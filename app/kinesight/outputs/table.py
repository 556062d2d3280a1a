"""One row for each person in each frame: CSV, and the MOTChallenge format."""

from itertools import chain
from pathlib import Path

import numpy as np

from kinesight.core.cells import as_text, csv_text
from kinesight.core.packet import Packet
from kinesight.core.record import encode_json, person_record, stamp
from kinesight.outputs.lines import LineOutput
from kinesight.pose import KEYPOINT_NAMES

_FRAME_COLUMNS = ["frame", "t_us", "source"]
_PERSON_COLUMNS = [
    *("id", "score", "detected", "box_x", "box_y", "box_width", "box_height"),
    *(f"{name}_{part}" for name in KEYPOINT_NAMES for part in ("x", "y", "score")),
]


def _is_plain_name(item: object) -> bool:
    return isinstance(item, str) and item != "" and ";" not in item and not item.startswith('["')


def _cell(value: object) -> object:
    """Names in a list are joined by `;` if they can be split again, and all else is JSON."""
    if isinstance(value, bool | np.bool_):
        return int(value)
    if value is None or isinstance(value, int | float | np.number):
        return value
    if isinstance(value, list) and all(map(_is_plain_name, value)):
        value = ";".join(value)
    return as_text(value if isinstance(value, str) else encode_json(value).decode())


class CsvOutput(LineOutput):
    """The columns are those of the first packet's fields, and then its `time` and `run` if any.

    A field of the frame is repeated in each person's row. It gets a row with no person if there is
    nobody, or if people have a field of the same name.
    """

    def __init__(self, path: Path, *, append: bool = False) -> None:
        super().__init__(path, append=append)
        self._columns: list[str] | None = None
        self._stamp_columns: list[str] = []

    def header(self, packet: Packet) -> bytes:
        columns = self._field_columns(packet)
        return csv_text(
            [[*_FRAME_COLUMNS, *_PERSON_COLUMNS, *columns, *self._stamp_columns]]
        ).encode()

    def lines(self, packet: Packet) -> bytes:
        columns = self._field_columns(packet)
        frame = packet.index, packet.t_us, as_text(packet.source)
        tabled = {(field.scope, field.name) for field in packet.fields if field.column}
        of_people = {name for name in columns if ("person", name) in tabled}
        of_frame = {
            name: value
            for name in columns
            if ("frame", name) in tabled and (value := packet.extras.get(name)) is not None
        }
        rows = [
            chain(
                frame,
                [person["id"], person["score"], int(person["detected"])],
                person["box"],
                *person["keypoints"],
                [_cell((person if name in of_people else of_frame).get(name)) for name in columns],
            )
            for person in map(person_record, packet.people)
        ]
        if of_frame and (not rows or of_people & of_frame.keys()):
            cells = [_cell(of_frame.get(name)) for name in columns]
            rows.append(chain(frame, [None] * len(_PERSON_COLUMNS), cells))
        stamped = [*map(stamp(packet).get, self._stamp_columns)]
        return csv_text(chain(row, stamped) for row in rows).encode()

    def _field_columns(self, packet: Packet) -> list[str]:
        if self._columns is None:
            names = dict.fromkeys(field.name for field in packet.fields if field.column)
            if taken := names.keys() & {*_FRAME_COLUMNS, *_PERSON_COLUMNS}:
                raise ValueError(f"{self.name} has its own {min(taken)}: rename that field")
            self._columns = list(names)
            self._stamp_columns = [key for key in stamp(packet) if key not in names]
        return self._columns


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
