"""Plain, slow writers of other programs' event files, each from the format's description."""

import struct
from itertools import groupby

import h5py
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from kinesight_drivers.events import EVENT_DTYPE

ECF_FILTER = 0x8ECF
ECF_MODES = {"masked": 0, "columns": 1, "pixels": 2}


def _runs(values):
    return [(value, len(list(run))) for value, run in groupby(values.tolist())]


def _four_in_three(values, bits):
    third, words = bits // 3, []
    for a, b, c, d in np.resize(values, (-(-len(values) // 4), 4)).tolist():
        words.append(a << third | b % 2**third)
        words.append(b >> third << 2 * third | c % 4**third)
        words.append(c >> 2 * third << 3 * third | d)
    return np.array(words, f"<u{bits // 6}").tobytes()


def ecf_chunk(events, mode):
    x, y, p, t = (events[name].astype(np.int64) for name in "xypt")
    out = bytearray(struct.pack("<Iq", len(events) << 2 | ECF_MODES[mode], t[0]))
    previous = int(t[0])
    for time, count in _runs(t):
        step, previous = time - previous, time
        if step >= 15:
            out += bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step:x}"))
            step = 0
        out += bytes([step << 4 | min(count, 15)]) + struct.pack("<H", count) * (count >= 15)
    if mode == "pixels":
        return bytes(out) + _four_in_three(y << 12 | x << 1 | p, 24)
    for row, count in _runs(y):
        out += struct.pack("<H", row << 5 | min(count, 31)) + struct.pack("<H", count) * (
            count >= 31
        )
    if mode == "columns":
        return bytes(out) + _four_in_three(x << 1 | p, 12)
    left = x.tolist()[::-1]
    while left:
        first, mask = left.pop(), 0
        for step in range(1, 6):
            if left and left[-1] == first + step:
                mask |= 32 >> left.pop() - first
        out += struct.pack("<H", first << 5 | mask)
    for polarity, count in _runs(p):
        out += bytes([polarity << 7 | min(count, 127)]) + struct.pack("<H", count) * (count >= 127)
    return bytes(out)


def write_ecf(path, chunks, count, length):
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = "1280x720"
        options = {"chunks": (length,), "maxshape": (None,), "allow_unknown_filter": True}
        stored = file.create_dataset(
            "CD/events", (count,), EVENT_DTYPE, compression=ECF_FILTER, **options
        )
        for number, chunk in enumerate(chunks):
            stored.id.write_direct_chunk((number * length,), chunk)
    return path


def davis_addresses(events, width, height):
    x, y, p = (events[name].astype(np.int64) for name in "xyp")
    return (height - 1 - y) << 22 | (width - 1 - x) << 12 | p << 11


def write_aedat2(path, addresses, times, camera="eu.seebetter.ini.chips.davis.Davis346red"):
    header = "#!AER-DAT2.0\r\n# Timestamps tick: 1 us\r\n"
    header += f"# AEChip: {camera}\r\n#End Of ASCII Header\r\n" if camera else ""
    path.write_bytes(header.encode() + np.stack([addresses, times], 1).astype(">u4").tobytes())
    return path


def caer_words(events):
    x, y, p = (events[name].astype(np.int64) for name in "xyp")
    return np.stack([x << 17 | y << 2 | p << 1 | 1, events["t"] % 2**31], 1).astype("<u4")


def caer_packet(words, kind=1, source=1, overflows=0, spare=0):
    count, size = len(words), 4 * words.shape[1]
    head = struct.pack("<HHiiiiii", kind, source, size, 4, overflows, count + spare, count, count)
    return head + words.tobytes() + bytes(spare * size)


def write_aedat3(path, packets, sources="#Source 1: DVS128\r\n"):
    header = f"#!AER-DAT3.1\r\n#Format: RAW\r\n{sources}#!END-HEADER\r\n"
    path.write_bytes(header.encode() + b"".join(packets))
    return path


_SIZED = "std_msgs/Header header\nuint32 height\nuint32 width\n"
_MESSAGES = {
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\ntime ts # when\nbool polarity",
    "dvs_msgs/msg/EventArray": _SIZED + "dvs_msgs/Event[] events",
    "event_camera_msgs/msg/EventPacket": _SIZED
    + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
}


def ros_types(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, text in _MESSAGES.items():
        store.register(get_types_from_msg(text, name))
    return store


def write_bag(path, topics, storage="SQLITE3"):
    """Each topic's messages are arrays of events, or an encoding, a time base and bytes."""
    is_ros1 = path.suffix == ".bag"
    store = ros_types(is_ros1)
    types, serialise = store.types, store.serialize_ros1 if is_ros1 else store.serialize_cdr
    stamp = types["builtin_interfaces/msg/Time"]
    plugin = rosbag2.StoragePlugin[storage]
    writer = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin)
    )
    with writer:
        for topic, contents in topics.items():
            connection = None
            for number, content in enumerate(contents):
                name = "camera"[: number % 7]  # each length gives another padding
                header = types["std_msgs/msg/Header"](*[number][:is_ros1], stamp(1, 2), name)
                if isinstance(content, tuple):
                    kind, (encoding, base_ns, data) = "event_camera_msgs/msg/EventPacket", content
                    fields = [number, base_ns, encoding, False, np.frombuffer(data, np.uint8)]
                else:
                    kind, event = "dvs_msgs/msg/EventArray", types["dvs_msgs/msg/Event"]
                    fields = [
                        [
                            event(x, y, stamp(t // 10**6, t % 10**6 * 1000), bool(p))
                            for x, y, p, t in content.tolist()
                        ]
                    ]
                connection = connection or writer.add_connection(topic, kind, typestore=store)
                message = types[kind](header, 48, 64, *fields)
                writer.write(connection, 10**18 + number // 2, serialise(message, kind))
    return path
