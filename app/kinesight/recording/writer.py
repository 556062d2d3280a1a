"""Writing a recording so that it can be read whenever the process or the disk gives out."""

import json
import os
import time
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, cast

import orjson
from mcap.writer import Writer

from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.record import to_json
from kinesight.recording import layout, messages
from kinesight.recording.annotations import annotations_message
from kinesight.recording.declarations import write_fields
from kinesight.settings import Secret, Settings
from kinesight_drivers.frames.frame import Pixels
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.points import events_message
from kinesight_drivers.recordings.video import VideoEncoder

_FLUSH_US = 500_000
CHUNK_BYTES = 4 << 20
_EVENT_PICTURE_US = 100_000
_GAP_US = 40_000
"""Stands between two packets where the clock does not advance, as from one source to the next."""


class _Sink:
    """Holds on to what the disk refuses, so that the file stays sound and can go on later."""

    def __init__(self, path: Path, mode: str, reserve: Callable[[int], None]) -> None:
        self._path = path
        self._file = path.open(mode, buffering=0)
        self._reserve = reserve
        self._pending = bytearray()
        self._size = 0

    def tell(self) -> int:
        return self._size

    def write(self, data: bytes) -> None:
        self._pending += data
        self._size += len(data)

    def flush(self) -> None:
        if self._pending:
            self._reserve(self._size)
        try:
            while self._pending:
                del self._pending[: self._file.write(self._pending)]
        except OSError as error:
            error.filename = str(self._path)
            raise

    def close(self) -> None:
        with self._file:
            self.flush()
            if self._path.is_file():
                os.fsync(self._file.fileno())


class RecordingFile:
    """One open recording. `reserve` hears the size that the file is about to grow to."""

    def __init__(
        self,
        path: Path,
        settings: Settings,
        *,
        mode: str = "wb",
        library: str = "kinesight",
        chunk_bytes: int = CHUNK_BYTES,
        reserve: Callable[[int], None] = lambda size: None,
    ) -> None:
        self._settings = settings
        self._stored_settings: Settings | None = None
        self._sink = _Sink(path, mode, reserve)
        self._writer = Writer(cast(IO[bytes], self._sink), chunk_size=chunk_bytes)
        self._writer.start(library=library)
        self._channels = self._register_channels()
        self._video = VideoEncoder(settings.record_quality)
        self._offset_us: int | None = None
        self._last_us = self._last_index = -1
        self._index_offset = 0
        self._flushed_us = self._pictured_us = -_FLUSH_US
        self._flushed_at = time.monotonic()

    @property
    def size(self) -> int:
        return self._sink.tell()

    def write(self, packet: Packet) -> None:
        if self._offset_us is not None:
            self._sink.flush()  # While the disk is full, packets stop here, so memory is bounded.
        now_us = self._clock(packet)
        for topic, data in self._messages(packet, now_us).items():
            self._writer.add_message(self._channels[topic], 1000 * now_us, data, 1000 * now_us)
        if now_us - self._flushed_us >= _FLUSH_US:
            self._flushed_us = now_us
            self._video.request_keyframe()  # so that damage to this chunk spoils no later one
            self.flush()
        elif time.monotonic() - self._flushed_at >= _FLUSH_US / 1e6:
            self.flush()  # With no keyframe, or the pictures would depend on the machine's speed.

    def flush(self) -> None:
        self._flushed_at = time.monotonic()
        self._writer.flush()

    def close(self) -> None:
        with closing(self._sink):
            self._writer.finish()

    def _register_channels(self) -> dict[str, int]:
        """All in the first chunk, where a reader finds them in a file that has no summary."""
        schemas: dict[str, int] = {}
        channels = {}
        for topic in layout.TOPICS:
            if not (self._settings.privacy and topic in layout.RAW_TOPICS):
                name, encoding, text = layout.schema(topic)
                if name not in schemas:
                    schemas[name] = self._writer.register_schema(name, encoding, text)
                encoding = encoding.removesuffix("schema")
                channels[topic] = self._writer.register_channel(topic, encoding, schemas[name])
        return channels

    def _clock(self, packet: Packet) -> int:
        """The recording's time, which only rises: a camera's is the date, a file's is its own."""
        if self._offset_us is None:
            self._offset_us = max(0, -packet.t_us)
            if packet.captured_ns is not None:
                captured_ns = time.time_ns() - (time.monotonic_ns() - packet.captured_ns)
                self._offset_us = max(self._offset_us, captured_ns // 1000 - packet.t_us)
            events_alone = packet.events is not None and packet.frame is None
            self._writer.add_metadata(
                topics.METADATA,
                {
                    "format": str(topics.FORMAT_VERSION),
                    "release": version("kinesight"),
                    "clock_offset_us": str(self._offset_us),
                    "origin_us": str(packet.events_start_us if events_alone else packet.t_us),
                    "fields": write_fields(packet.fields),
                },
            )
        if packet.t_us + self._offset_us <= self._last_us:
            self._offset_us = self._last_us + _GAP_US - packet.t_us
        self._last_us = packet.t_us + self._offset_us
        return self._last_us

    def _index(self, packet: Packet) -> int:
        """The frame number, counted on where a second source would start again."""
        self._index_offset = max(self._index_offset, self._last_index + 1 - packet.index)
        self._last_index = packet.index + self._index_offset
        return self._last_index

    def _messages(self, packet: Packet, now_us: int) -> dict[str, bytes]:
        # First, since a stage's extras may be refused, and later frames build on an encoded one.
        results, annotations = to_json(packet), annotations_message(packet, 1000 * now_us)
        raw = not self._settings.privacy
        details = messages.packet_details(packet, self._index(packet), raw=raw)
        parts = self._raw_messages(packet, now_us) if raw else {}
        kind = self._settings.record_frames
        if raw and packet.frame is not None and kind != "none":
            if kind == "h264" and not packet.still:
                parts[topics.VIDEO], details["video"] = self._video.encode(packet.frame, now_us)
            else:
                parts[topics.IMAGE] = self._picture(packet.frame.rgb, lossless=kind == "png")
        for part in parts.values():
            part.timestamp.FromMicroseconds(now_us)
        parts[topics.ANNOTATIONS] = annotations
        encoded = {topic: part.SerializeToString() for topic, part in parts.items()}
        encoded[topics.RESULTS] = results
        settings = packet.settings or self._settings
        if settings is not self._stored_settings:
            public = settings.model_dump(exclude={*Settings.marked(Secret)})
            encoded[topics.SETTINGS] = json.dumps(public, default=str).encode()
            self._stored_settings = settings
        encoded[topics.PACKET] = orjson.dumps(details, option=orjson.OPT_SERIALIZE_NUMPY)
        return encoded

    def _raw_messages(self, packet: Packet, now_us: int) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        if packet.events is not None:
            parts[topics.EVENTS] = events_message(packet.events, packet.events_start_us)
        if packet.event_picture and now_us - self._pictured_us >= _EVENT_PICTURE_US:
            self._pictured_us = now_us
            parts[topics.EVENT_PICTURE] = self._picture(packet.event_picture())
        # The planes that come with a disparity map are a frame too.
        if packet.disparity is not None and self._settings.record_frames != "none":
            for name, topic in topics.PLANES.items():
                parts[topic] = messages.plane_message(getattr(packet.disparity, name))
        if packet.points_m is not None:
            parts[topics.DEPTH] = messages.depth_message(packet.points_m)
        return parts

    def _picture(self, rgb: Pixels, *, lossless: bool = False) -> Any:
        kind = "png" if lossless else "jpeg"
        return messages.picture_message(rgb, kind, self._settings.record_quality)


class RecordingOutput(Output):
    """Everything in one `.mcap` file."""

    def __init__(self, path: Path, settings: Settings | None = None, **options: Any) -> None:
        self.name = str(path)
        self._path = Path(path)
        self._settings = Settings.of(settings, **options)
        self._file: RecordingFile | None = None

    def write(self, packet: Packet) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = RecordingFile(self._path, self._settings)
        self._file.write(packet)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()
