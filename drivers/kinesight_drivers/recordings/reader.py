"""Finding the messages of a recording, finished or not."""

import logging
import struct
import zlib
from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, McapRecord, Message, MessageIndex, Metadata
from mcap.stream_reader import breakup_chunk
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from kinesight_drivers.recordings import topics

MAX_CHUNK_BYTES = 1 << 30
_RECORD = struct.Struct("<BQ")
_FOOTER = struct.Struct("<QQI")
_CHUNK_TIMES = struct.Struct("<QQ")
_DAMAGE = (
    McapError,
    ZstdError,
    DecodeError,
    struct.error,
    ArithmeticError,
    LookupError,
    MemoryError,
    TypeError,
    ValueError,
)
_log = logging.getLogger(__name__)


class EmptyRecordingError(ValueError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was cut off before its first frame")


class _ChunkPlace(NamedTuple):
    offset: int
    end_ns: int


class RecordingReader:
    """An index of a recording's chunks. It leaves nothing open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._metadata: dict[str, str] = {}
        self._chunks: list[_ChunkPlace] = []
        self._topics: dict[int, str] = {}
        self._message_indexes: list[dict[int, int]] | None = None
        """For each chunk of a finished file, where each channel's times are listed."""
        self._has_warned = False
        self.count: int | None = None
        with path.open("rb") as file:
            opening = file.read(len(MCAP0_MAGIC))
            if opening != MCAP0_MAGIC and MCAP0_MAGIC.startswith(opening.rstrip(b"\0")):
                raise EmptyRecordingError(path)
            if opening != MCAP0_MAGIC:
                raise ValueError(f"{path} is not an MCAP file")
            self._size = file.seek(0, 2)
            file.seek(-len(MCAP0_MAGIC), 2)
            self.finished = self._size > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC
            if self.finished:
                with suppress(*_DAMAGE):
                    self._read_summary(file)
            if not self._chunks:
                with self.naming_damage():
                    self._walk(file)
        self._check_format()
        with self.naming_damage():
            self.clock_offset_us = int(self._metadata["clock_offset_us"])
            self.origin_us = int(self._metadata["origin_us"])
            self.declared_fields = self._metadata.get("fields", "[]")
            """The run's fields, as JSON."""
        self.end_us = self._chunks[-1].end_ns // 1000 - self.clock_offset_us
        """The last packet's `t_us`."""

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise ValueError(f"{self._path} is damaged: {cause or type(error).__name__}") from None

    def packets(self, start_ns: int) -> Generator[tuple[int, dict[str, bytes]], None, None]:
        """The time and the messages, by topic, of each whole packet from `start_ns` on."""
        time_ns = -1
        parts: dict[str, bytes] = {}
        for message in self._messages(start_ns):
            if message.log_time != time_ns:
                time_ns, parts = message.log_time, {}
            topic = self._topics.get(message.channel_id, "")
            parts[topic] = message.data
            if topic == topics.PACKET:
                yield time_ns, parts

    def times_ns(self, *wanted: str) -> Iterator[int]:
        """The time of each whole packet with a message on one of these topics."""
        if self._message_indexes is None:
            yield from (time_ns for time_ns, parts in self.packets(0) if parts.keys() & wanted)
            return
        channels = {channel for channel, topic in self._topics.items() if topic in wanted}
        with self._path.open("rb") as file, self.naming_damage():
            for offsets in self._message_indexes:
                times_ns: set[int] = set()
                for channel in channels & offsets.keys():
                    file.seek(offsets[channel] + _RECORD.size)
                    index = MessageIndex.read(ReadDataStream(file))
                    times_ns.update(time_ns for time_ns, _ in index.records)
                yield from sorted(times_ns)

    def _messages(self, start_ns: int) -> Iterator[Message]:
        """Damaged chunks are passed over, unless the file has no others."""
        first = bisect_left(self._chunks, start_ns, key=lambda chunk: chunk.end_ns)
        damaged, torn_ns = 0, -1
        with self._path.open("rb") as file:
            for place in self._chunks[first:]:
                try:
                    with self.naming_damage():
                        records = self._read_chunk(file, place.offset)
                except ValueError as error:
                    # A power cut can leave the last chunk at its full length, but not all written.
                    if not self.finished and place is self._chunks[-1]:
                        return
                    if (damaged := damaged + 1) == len(self._chunks):
                        raise
                    if not self._has_warned:
                        self._has_warned = True
                        _log.warning("%s; the damaged parts are left out", error)
                    torn_ns = place.end_ns  # Its last packet may go on in the next chunk.
                    continue
                for record in records:
                    if (
                        isinstance(record, Message)
                        and record.log_time >= start_ns
                        and record.log_time != torn_ns
                    ):
                        yield record

    def _check_format(self) -> None:
        if not self._chunks and not self.finished:
            raise EmptyRecordingError(self._path)
        version = self._metadata.get("format", "")
        if version.isdecimal() and int(version) > topics.FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has recording format {version}, and this Kinesight reads up to "
                f"{topics.FORMAT_VERSION}: upgrade it"
            )
        if not (version.isdecimal() and self._chunks and topics.PACKET in self._topics.values()):
            raise ValueError(f"{self._path} is an MCAP file, but not a recording by Kinesight")

    def _read_summary(self, file: BinaryIO) -> None:
        """Take the index from the end of the file, if its checksum vouches for it."""
        footer_offset = file.seek(-len(MCAP0_MAGIC) - _RECORD.size - _FOOTER.size, 2)
        start, _, checksum = _FOOTER.unpack_from(file.read(), _RECORD.size)
        if not 0 < start < footer_offset:
            return
        file.seek(start)
        covered = self._size - start - len(MCAP0_MAGIC) - 4
        if covered > MAX_CHUNK_BYTES or zlib.crc32(file.read(covered)) != checksum:
            return
        file.seek(0)
        reader = SeekingReader(file, record_size_limit=self._size)
        summary = reader.get_summary()
        if summary is None or summary.statistics is None:
            return
        for record in (*summary.channels.values(), *reader.iter_metadata()):
            self._note(record)
        counts = summary.statistics.channel_message_counts
        self.count = sum(n for id_, n in counts.items() if self._topics[id_] == topics.PACKET)
        self._chunks = [
            _ChunkPlace(index.chunk_start_offset, index.message_end_time)
            for index in summary.chunk_indexes
        ]
        self._message_indexes = [index.message_index_offsets for index in summary.chunk_indexes]

    def _walk(self, file: BinaryIO) -> None:
        """Step from record to record, reading only their heads, up to the last whole one."""
        offset = len(MCAP0_MAGIC)
        while offset + _RECORD.size <= self._size:
            file.seek(offset)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            end = offset + _RECORD.size + length
            if opcode in (0, Opcode.DATA_END) or end > self._size:
                break
            if opcode == Opcode.METADATA:
                self._note(Metadata.read(ReadDataStream(BytesIO(file.read(length)))))
            elif opcode == Opcode.CHUNK:
                _, end_ns = _CHUNK_TIMES.unpack(file.read(_CHUNK_TIMES.size))
                self._chunks.append(_ChunkPlace(offset, end_ns))
            offset = end
        if self._chunks:
            for record in self._read_chunk(file, self._chunks[0].offset):
                self._note(record)

    def _note(self, record: McapRecord) -> None:
        if isinstance(record, Channel):
            self._topics[record.id] = record.topic
        elif isinstance(record, Metadata) and record.name == topics.METADATA:
            self._metadata = record.metadata

    def _read_chunk(self, file: BinaryIO, offset: int) -> list[McapRecord]:
        file.seek(offset)
        _, length = _RECORD.unpack(file.read(_RECORD.size))
        chunk = Chunk.read(ReadDataStream(BytesIO(file.read(min(length, self._size)))))
        if chunk.uncompressed_size > MAX_CHUNK_BYTES:
            raise ValueError(f"a chunk claims {chunk.uncompressed_size} bytes")
        return breakup_chunk(chunk, validate_crc=True)
