"""A packet as messages, and back."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import orjson
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from numpy.typing import NDArray

from kinesight.core.fields import CORE_KEYS, Scope
from kinesight.core.packet import Packet
from kinesight.core.record import stamp
from kinesight.core.reset import Reset
from kinesight.core.results import Disparity, Person
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.encoding import encode_picture
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.points import read_events_message

_ENCODINGS = {"|u1": "mono8", "<u2": "16UC1"}
_PLANE_DTYPES = {encoding: dtype for dtype, encoding in _ENCODINGS.items()}


def picture_message(rgb: Pixels, kind: str, quality: int) -> CompressedImage:
    return CompressedImage(frame_id="camera", format=kind, data=encode_picture(rgb, kind, quality))


def plane_message(plane: NDArray[Any]) -> RawImage:
    height, width = plane.shape
    return RawImage(
        frame_id="camera",
        width=width,
        height=height,
        encoding=_ENCODINGS[plane.dtype.str],
        step=width * plane.itemsize,
        data=plane.tobytes(),
    )


def depth_message(points_m: Floats) -> RawImage:
    """Depth in millimetres, 0 where unknown or too far: for viewers, since replay computes it."""
    depth_mm = np.rint(points_m[..., 2] * np.float32(1000))
    return plane_message(np.where((depth_mm > 0) & (depth_mm < 2**16), depth_mm, 0).astype("<u2"))


def packet_details(packet: Packet, index: int, *, raw: bool) -> dict[str, Any]:
    details: dict[str, Any] = {"index": index, "first": packet.first, "still": packet.still}
    details |= stamp(packet)
    if packet.reset:
        details["reset"] = packet.reset
    if packet.lap:
        details["lap"] = packet.lap
    if raw and packet.frame is not None and packet.frame.pixel_aspect != 1:
        details["pixel_aspect"] = packet.frame.pixel_aspect
    if raw and packet.events is not None:
        details["events_span_us"] = packet.t_us - packet.events_start_us
        details["events_size"] = packet.events_size
    if raw and packet.disparity is not None:
        details["bf_mm_src"] = packet.disparity.bf_mm_src.tolist()
        details["proj_src"] = packet.disparity.proj_src.tolist()
    return details


def read_packet(messages: Mapping[str, bytes], t_us: int, frame: Frame | None) -> Packet:
    """What was captured. With no frame to find people in, the people that were found, too."""
    result = orjson.loads(messages[topics.RESULTS])
    details = orjson.loads(messages[topics.PACKET])
    size = result["width"], result["height"]
    packet = Packet(
        result["source"],
        details["index"],
        t_us,
        *size,
        frame,
        first=details["first"],
        still=details["still"],
        lap=details.get("lap", 0),
        reset=Reset(details["reset"]) if "reset" in details else None,
        time=datetime.fromisoformat(details["time"]) if "time" in details else None,
        run=details.get("run"),
    )
    for key, value in stamp(packet).items():
        if result.get(key) == value:  # Otherwise it is one of a stage's own extras.
            del result[key]
    if frame is None:
        packet.wants_detection = False
        packet.people = [_read_person(person) for person in result["people"]]
    if frame is None and topics.EVENTS not in messages:
        packet.extras = _extras(result, "frame")
    if topics.EVENTS in messages:
        if summary := result.get("events"):  # which says whether they were simulated
            packet.extras["events"] = {key: summary[key] for key in summary if key != "filtered"}
        packet.events_start_us = t_us - details["events_span_us"]
        packet.events = read_events_message(messages[topics.EVENTS], packet.events_start_us)
        packet.events_size = details["events_size"] and tuple(details["events_size"])
    if topics.PLANES["disp_src"] in messages:
        packet.disparity = Disparity(
            **{name: _read_plane(messages[topic]) for name, topic in topics.PLANES.items()},
            bf_mm_src=np.array(details["bf_mm_src"], np.float32),
            proj_src=np.array(details["proj_src"], np.float32),
        )
    return packet


def _extras(record: dict[str, Any], scope: Scope) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in CORE_KEYS[scope]}


def _read_person(person: dict[str, Any]) -> Person:
    return Person(
        person["id"],
        person["score"],
        np.array(person["box"], np.float32),
        np.array(person["keypoints"], np.float32),
        person["detected"],
        _extras(person, "person"),
    )


def _read_plane(message: bytes) -> NDArray[Any]:
    image = RawImage.FromString(message)
    plane = np.frombuffer(image.data, _PLANE_DTYPES[image.encoding])
    return plane.reshape(image.height, image.width).copy()
