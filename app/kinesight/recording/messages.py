"""A packet as messages, and back."""

from collections.abc import Mapping
from typing import Any, cast

import cv2
import numpy as np
import orjson
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.PackedElementField_pb2 import PackedElementField
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from numpy.typing import NDArray

from kinesight.core.fields import CORE_KEYS, Scope
from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.core.results import Disparity, Person
from kinesight.recording import layout
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.encoding import encode_picture
from kinesight_drivers.frames.frame import Frame, Pixels

_FIELD_TYPES = {
    "|u1": PackedElementField.UINT8,
    "<u2": PackedElementField.UINT16,
    "<u4": PackedElementField.UINT32,
    "<f8": PackedElementField.FLOAT64,
}
_FIELD_DTYPES = {kind: dtype for dtype, kind in _FIELD_TYPES.items()}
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


def events_message(events: NDArray[np.void], start_us: int) -> PointCloud:
    """One point an event, with `t` in microseconds after `start_us`."""
    t_us = events["t"] - start_us
    fits = not len(events) or (t_us.min() >= 0 and t_us.max() < 2**32)
    types = {"x": "<u2", "y": "<u2", "t": "<u4" if fits else "<f8", "p": "|u1"}
    points = np.empty(len(events), list(types.items()))
    cloud = PointCloud(frame_id="events", point_stride=points.itemsize)
    cloud.pose.orientation.w = 1
    offset = 0
    for name, dtype in types.items():
        points[name] = t_us if name == "t" else events[name]
        cloud.fields.add(name=name, offset=offset, type=_FIELD_TYPES[dtype])
        offset += np.dtype(dtype).itemsize
    cloud.data = points.tobytes()
    return cloud


def packet_message(packet: Packet, index: int, *, raw: bool) -> bytes:
    details: dict[str, Any] = {"index": index, "first": packet.first, "still": packet.still}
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
    return orjson.dumps(details, option=orjson.OPT_SERIALIZE_NUMPY)


class RecordedFrame(Frame):
    """Decodes on first use, so a frame that no stage looks at costs nothing."""

    def __init__(self, width: int, height: int, data: bytes) -> None:
        super().__init__(width, height)
        self._data = data

    def _make_rgb(self) -> Pixels:
        bgr = cv2.imdecode(np.frombuffer(self._data, np.uint8), cv2.IMREAD_COLOR)
        if bgr is None or bgr.shape[:2] != (self.height, self.width):
            raise ValueError(f"a recorded frame is not a {self.width}x{self.height} picture")
        return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr))


def read_packet(messages: Mapping[str, bytes], t_us: int) -> Packet:
    """What was captured. With no frame to find people in, the people that were found, too."""
    result = orjson.loads(messages[layout.RESULTS])
    details = orjson.loads(messages[layout.PACKET])
    size = result["width"], result["height"]
    packet = Packet(
        result["source"],
        details["index"],
        t_us,
        *size,
        first=details["first"],
        still=details["still"],
        lap=details.get("lap", 0),
        reset=Reset(details["reset"]) if "reset" in details else None,
    )
    if layout.CAMERA in messages:
        data = CompressedImage.FromString(messages[layout.CAMERA]).data
        packet.frame = RecordedFrame(*size, data)
        packet.frame.pixel_aspect = details.get("pixel_aspect", 1.0)
    else:
        packet.wants_detection = False
        packet.people = [_read_person(person) for person in result["people"]]
    if layout.CAMERA not in messages and layout.EVENTS not in messages:
        packet.extras = _extras(result, "frame")
    if layout.EVENTS in messages:
        if summary := result.get("events"):  # which says whether they were simulated
            packet.extras["events"] = {key: summary[key] for key in summary if key != "filtered"}
        packet.events_start_us = t_us - details["events_span_us"]
        packet.events = _read_events(messages[layout.EVENTS], packet.events_start_us)
        packet.events_size = details["events_size"] and tuple(details["events_size"])
    if layout.PLANES["disp_src"] in messages:
        packet.disparity = Disparity(
            **{name: _read_plane(messages[topic]) for name, topic in layout.PLANES.items()},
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


def _read_events(message: bytes, start_us: int) -> NDArray[np.void]:
    from kinesight_drivers.events import EVENT_DTYPE

    cloud = PointCloud.FromString(message)
    points = np.frombuffer(cloud.data, [(f.name, _FIELD_DTYPES[f.type]) for f in cloud.fields])
    events = np.zeros(len(points), EVENT_DTYPE)
    for name in ("x", "y", "p", "t"):
        events[name] = points[name]
    events["t"] += start_us
    return events


def _read_plane(message: bytes) -> NDArray[Any]:
    image = RawImage.FromString(message)
    plane = np.frombuffer(image.data, _PLANE_DTYPES[image.encoding])
    return plane.reshape(image.height, image.width).copy()
