"""ROS 1 and ROS 2 bags. The `rosbags` package finds the messages."""

import copy
import re
import weakref
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kinesight_drivers.events import ros_messages
from kinesight_drivers.events.file import Block, Hints
from kinesight_drivers.events.layout import Words, from_words
from kinesight_drivers.events.raw_decoder import RawDecoder
from kinesight_drivers.events.ros_messages import Message
from kinesight_drivers.events.sequential import SequentialFile

_BLOCK_BYTES = 1 << 17
_RAW_ENCODINGS = ("evt2", "evt3")
_EVENT_BYTES = {"ros1": 13, "cdr": 16, "mono": 8, "libcaer": 8}
_ENCODINGS = (*_RAW_ENCODINGS, *_EVENT_BYTES, "libcaer_cmp")


@dataclass
class _Place:
    raw: RawDecoder | None
    state: Words = field(default_factory=lambda: np.zeros(2, np.int64))
    from_ns: int | None = None
    """The bag's own time of the next message."""


class RosBag(SequentialFile[_Place]):
    """The bag stays open until this object is dropped, since reading its index takes long."""

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        self._is_cdr = not _is_ros1(path)
        self.format = "ros2" if self._is_cdr else "ros1"
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        readers = _readers(path, is_ros1=not self._is_cdr)
        with _naming_damage():
            self._bags = [opened.enter_context(reader) for reader in readers]
            self._start_ns = min(bag.start_time for bag in self._bags)
            self._end_ns = max(bag.end_time for bag in self._bags)
            connections = [each for bag in self._bags for each in bag.connections]
            every_type = ", ".join(sorted({each.msgtype for each in connections})) or "no topics"
            self._types = {
                str(each.topic): each.msgtype
                for each in connections
                if ros_messages.is_event_type(each.msgtype, each.msgdef.data)
            }
        firsts = {topic: next(self._messages(topic), (0, None))[1] for topic in self._types}
        usable = {key: each for key, each in firsts.items() if each and each.encoding != "trigger"}
        if not usable:
            raise ValueError(f"is a ROS bag with no events that can be read: it has {every_type}")
        self._topic = self._choose_stream(sorted(usable))
        size, self._encoding, _, _ = usable[self._topic]
        self.size = size if all(size) else None
        if self._encoding not in _ENCODINGS:
            raise ValueError(f"holds events in the encoding {self._encoding}, which cannot be read")
        is_raw = self._encoding in _RAW_ENCODINGS
        self._begin_at(_Place(RawDecoder(self._encoding) if is_raw else None))

    def _messages(self, topic: str, from_ns: int | None = None) -> Iterator[tuple[int, Message]]:
        with _naming_damage():
            for bag in self._bags:
                if connections := [each for each in bag.connections if each.topic == topic]:
                    for _, time_ns, data in bag.messages(connections, from_ns):
                        yield (
                            time_ns,
                            ros_messages.parse(data, self._types[topic], is_cdr=self._is_cdr),
                        )

    def _copy(self, place: _Place) -> _Place:
        return _Place(place.raw and place.raw.fork(), copy.copy(place.state), place.from_ns)

    def _decode(self, place: _Place) -> Generator[tuple[Block, _Place], None, None]:
        batch: list[Message] = []
        held = latest_ns = 0
        for time_ns, message in self._messages(self._topic, place.from_ns):
            # Reading can only resume at a message that is later than all before it.
            if held >= _BLOCK_BYTES and time_ns > latest_ns:
                place.from_ns = time_ns
                yield self._block(batch, place), place
                batch, held = [], 0
            if message.encoding != self._encoding:
                raise ValueError(f"its encoding changes to {message.encoding}")
            batch.append(message)
            held, latest_ns = held + len(message.payload) + 64, max(time_ns, latest_ns)
        place.from_ns = self._end_ns
        yield self._block(batch, place), place

    def _block(self, batch: list[Message], place: _Place) -> Block:
        progress = ((place.from_ns or 0) - self._start_ns) / max(self._end_ns - self._start_ns, 1)
        if place.raw:
            events = place.raw.decode(b"".join([each.payload for each in batch]), self.room)
            return Block(events, progress, place.raw.triggers)
        payloads = [np.frombuffer(each.payload, np.uint8) for each in batch]
        for payload in payloads:
            payload.setflags(write=False)
        if stride := _EVENT_BYTES.get(self._encoding):
            out = self.room(sum(len(payload) // stride + 1 for payload in payloads))
        else:
            out = self.room(sum(map(ros_messages.count_libcaer_cmp, payloads)))
        count = 0
        for (_, encoding, base_ns, _), data in zip(batch, payloads, strict=True):
            if encoding == "mono":
                count += ros_messages.decode_mono(data, base_ns, out[count:])
            elif encoding == "libcaer":
                count += ros_messages.decode_libcaer(data, base_ns, out[count:])
            elif stride:
                count += ros_messages.decode_list(data, stride, out[count:])
            else:
                base_us = base_ns // 1000
                count += ros_messages.decode_libcaer_cmp(data, base_us, place.state, out[count:])
        return Block(from_words(out[:count]), progress)


def _is_ros1(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(7) == b"#ROSBAG" or path.suffix.lower() == ".bag"


def _readers(path: Path, *, is_ros1: bool) -> list[Any]:
    try:
        from rosbags import rosbag1, rosbag2
    except ModuleNotFoundError:
        raise ValueError(
            "is a ROS bag, which needs the ros extra: in Kinesight's source folder, run "
            "pip install '.[ros]'"
        ) from None
    with _naming_damage():
        if is_ros1:
            return [rosbag1.Reader(path)]
        description = path / "metadata.yaml"
        # Some versions of ROS 2 leave the kind of storage empty, which `rosbags` refuses.
        if path.is_dir() and re.search(
            r"storage_identifier: *(\"\"|''|$)(?m:$)", description.read_text()
        ):
            parts = (each for each in path.iterdir() if each.suffix in (".db3", ".mcap"))
            in_order = sorted(parts, key=lambda each: (len(each.name), each.name))
            return list(map(rosbag2.Reader, in_order))
        return [rosbag2.Reader(path)]


@contextmanager
def _naming_damage() -> Iterator[None]:
    """`rosbags` lets through whatever its decompressors, SQLite and its own assertions raise."""
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        if "index" in cause:
            cause += " A ROS 1 bag that was cut short is repaired by `rosbag reindex`."
        raise ValueError(f"is damaged or not a ROS bag ({cause})") from None
