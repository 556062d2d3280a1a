"""Events as a Foxglove point cloud, and back."""

import numpy as np
from foxglove_schemas_protobuf.PackedElementField_pb2 import PackedElementField
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud

from kinesight_drivers.events.layout import Allocator, Events, as_events, as_words, new_words

_FIELD_TYPES = {
    "|u1": PackedElementField.UINT8,
    "<u2": PackedElementField.UINT16,
    "<u4": PackedElementField.UINT32,
    "<f8": PackedElementField.FLOAT64,
}
_FIELD_DTYPES = {kind: dtype for dtype, kind in _FIELD_TYPES.items()}


def events_message(events: Events, start_us: int) -> PointCloud:
    """One point an event, with `t` in microseconds after `start_us`."""
    words = as_words(as_events(events))
    t_us = words[:, 1] - start_us
    fits = not len(events) or (t_us.min() >= 0 and t_us.max() < 2**32)
    types = {"x": "<u2", "y": "<u2", "t": "<u4" if fits else "<f8", "p": "|u1"}
    if fits:  # NumPy fills one field of eight bytes several times faster than three small ones.
        points = np.empty(len(events), [("xyt", "<i8"), ("p", "?")])
        points["xyt"] = t_us << 32 | words.view(np.uint32)[:, 0]
    else:
        points = np.empty(len(events), list(types.items()))
        points["x"], points["y"], points["t"] = events["x"], events["y"], t_us
    points["p"] = events["p"] > 0
    cloud = PointCloud(frame_id="events", point_stride=points.itemsize, data=points.tobytes())
    cloud.pose.orientation.w = 1
    offset = 0
    for name, dtype in types.items():
        cloud.fields.add(name=name, offset=offset, type=_FIELD_TYPES[dtype])
        offset += np.dtype(dtype).itemsize
    return cloud


def read_events_message(message: bytes, start_us: int, room: Allocator = new_words) -> Events:
    # Imported here so that a recording of frames can be read without numba.
    from kinesight_drivers.events.packing import pack_events

    cloud = PointCloud.FromString(message)
    points = np.frombuffer(cloud.data, [(f.name, _FIELD_DTYPES[f.type]) for f in cloud.fields])
    return pack_events(points["x"], points["y"], points["p"], points["t"], start_us, room)
