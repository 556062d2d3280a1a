"""A packet's results as plain data: one line of JSONL."""

from typing import Any

import numpy as np
import orjson

from kinesight.core.dates import iso
from kinesight.core.packet import Packet
from kinesight.core.results import Person

# Pixels to a hundredth and scores to a ten-thousandth: finer digits are noise.
_PIXEL, _SCORE = 1e2, 1e4
_KEYPOINT = np.array([_PIXEL, _PIXEL, _SCORE])


def to_record(packet: Packet) -> dict[str, Any]:
    return {
        "frame": packet.index,
        "t_us": packet.t_us,
        **stamp(packet),
        "source": packet.source,
        "width": packet.width,
        "height": packet.height,
        "people": [person_record(person) for person in packet.people],
        **packet.extras,
    }


def stamp(packet: Packet) -> dict[str, str]:
    """`time` and `run`, where there are any. A stage's own extras of these names replace them."""
    keys = {"time": packet.time and iso(packet.time), "run": packet.run}
    return {key: value for key, value in keys.items() if value}


def person_record(person: Person) -> dict[str, Any]:
    return {
        "id": person.id,
        "score": round(float(person.score), 4),
        "box": (np.rint(person.box.astype(np.float64) * _PIXEL) / _PIXEL).tolist(),
        "keypoints": (np.rint(person.keypoints * _KEYPOINT) / _KEYPOINT).tolist(),
        "detected": person.detected,
        **person.extras,
    }


def to_json(packet: Packet) -> bytes:
    """The record in UTF-8, with no newline."""
    return encode_json(to_record(packet))


def encode_json(value: object) -> bytes:
    """Arrays become lists, and NaN becomes null."""
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):  # orjson itself takes only contiguous arrays
        return value.tolist()
    raise TypeError
