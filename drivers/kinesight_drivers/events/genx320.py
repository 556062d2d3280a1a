"""Prophesee's GenX320 on a Raspberry Pi 5, through Video4Linux.

The sensor's event words arrive in buffers that the kernel presents as grey images. The data in each
buffer ends at a marker word.
"""

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from kinesight_drivers import video_nodes
from kinesight_drivers.camera import EventBatch, RemoteClock, Timeouts
from kinesight_drivers.events.layout import Events
from kinesight_drivers.events.raw_decoder import RawDecoder

SIDE_PX = 320

_RECEIVER = "rp1-cfe-csi2_ch0"
_BUFFER_FORMAT = (4096, 391, "GREY")
_BUFFERS = 32
_FIRST_READ_BYTES = 1 << 14


class _Encoding(NamedTuple):
    decoder: str
    word: str
    marker_mask: int
    marker: int


_ENCODINGS = {
    "EVT2": _Encoding("evt2", "<u4", 0xF00000FF, 0xE0000019),
    "EVT21": _Encoding("evt21", "<u8", 0xE00000FF_00000000, 0xE0000019_00000000),
    "EVT21ME": _Encoding("evt21_legacy", "<u8", 0xE00000FF_00000000, 0xE0000019_00000000),
    "EVT3": _Encoding("evt3", "<u2", 0xFFFF, 0xE019),
}


def list_sensors() -> list[str]:
    """The sub-device of each sensor that the kernel has found."""
    found = video_nodes.nodes("v4l-subdev")
    return [path for path, name in found.items() if name.startswith("genx320")]


def locate(number: int) -> tuple[str, str]:
    """A sensor's sub-device, and the node that its buffers come out of."""
    sensors = list_sensors()
    if number >= len(sensors):
        raise OSError(
            f"genx320:{number} not found among {len(sensors)} sensors: "
            "install Prophesee's kernel driver, and run `sudo dtoverlay genx320`"
        )
    receivers = [path for path, name in video_nodes.nodes("video").items() if name == _RECEIVER]
    linked = [path for path in receivers if _is_linked(path)]
    if number >= len(linked):
        raise OSError(f"genx320:{number} is not set up: run Prophesee's rp5_setup_v4l.sh")
    return sensors[number], linked[number]


def bursts(number: int, timeouts: Timeouts) -> Generator[EventBatch, None, None]:
    """One burst for each buffer, with or without events."""
    sensor, receiver = locate(number)
    encoding = _encoding(sensor)
    decoder, clock = RawDecoder(encoding.decoder), RemoteClock()
    latest_us = 0
    with (
        video_nodes.opened(receiver) as device,
        closing(video_nodes.buffers(device, _BUFFERS, timeouts)) as buffers,
    ):
        for buffer in buffers:
            events = _on_sensor(decoder.decode(_before_marker(buffer, encoding)))
            if decoder.time_us is None:
                continue
            # The buffer's timestamp marks its start, not its last event, so use the arrival time.
            offset_ns = clock.offset_ns(1000 * decoder.time_us, buffer.arrived_ns)
            until_us = buffer.arrived_ns // 1000
            if len(events):
                times = np.clip(events["t"] + offset_ns // 1000, latest_us, until_us)
                events["t"] = np.maximum.accumulate(times)
                latest_us = int(events["t"][-1])
            yield EventBatch(events, until_us, (SIDE_PX, SIDE_PX), buffer.lost_before)


def warm_up() -> None:
    """Compile the decoders before streaming starts, so that no buffers are lost meanwhile."""
    for encoding in _ENCODINGS.values():
        RawDecoder(encoding.decoder).decode(bytes(8))


def _is_linked(path: str) -> bool:
    """Whether this is the receiver node of the sensor's camera port.

    Prophesee's set-up script gives that node an unusual format, which identifies it.
    """
    with video_nodes.opened(path) as device:
        form = device.get_format(video_nodes.CAPTURE)
    return (form.width, form.height, form.pixel_format.human_str()) == _BUFFER_FORMAT


def _encoding(sensor: str) -> _Encoding:
    with video_nodes.opened(sensor) as device:
        try:
            menu = device.controls["evt_format"]
            return _ENCODINGS[menu[menu.value]]
        except KeyError:
            raise OSError(f"{sensor} has no evt_format among {', '.join(_ENCODINGS)}") from None


def _before_marker(buffer: video_nodes.Buffer, encoding: _Encoding) -> bytes:
    """The buffer's bytes up to the end marker.

    It is read in growing pieces, because a buffer is 1.6 MB of slow, uncached memory and most of it
    lies past the marker.
    """
    word = np.dtype(encoding.word)
    end = buffer.used_bytes - buffer.used_bytes % word.itemsize
    pieces, start = [], 0
    while start < end:
        piece = buffer.memory[start : min(end, 2 * start + _FIRST_READ_BYTES)]
        words = np.frombuffer(piece, word)
        is_marker = words & word.type(encoding.marker_mask) == word.type(encoding.marker)
        if is_marker.any():
            pieces.append(piece[: int(is_marker.argmax()) * word.itemsize])
            break
        pieces.append(piece)
        start += len(piece)
    return b"".join(pieces)


def _on_sensor(events: Events) -> Events:
    """Drop events outside the sensor, which transmission errors on the ribbon cable can cause."""
    inside = (events["x"] < SIDE_PX) & (events["y"] < SIDE_PX)
    return events if inside.all() else events[inside]
