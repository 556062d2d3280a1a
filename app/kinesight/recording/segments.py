"""Recording without end, in a folder whose segments stay under a cap."""

import logging
import struct
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from kinesight.core.files import check_output
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.reserve import Reserve
from kinesight.recording.writer import CHUNK_BYTES, RecordingFile
from kinesight.settings import Settings, SettingsError
from kinesight_drivers.recordings.names import numbered_segments

log = logging.getLogger(__name__)

_LIBRARY = b"kinesight segment"
_HEADER = struct.pack("<BQII", Opcode.HEADER, 8 + len(_LIBRARY), 0, len(_LIBRARY)) + _LIBRARY
_OPENING = MCAP0_MAGIC + _HEADER
"""The first bytes of every segment, and of no other recording."""
_MIN_SEGMENTS = 10
"""The cap holds at least this many, so that one deletion takes a small part of the history."""


class SegmentOutput(Output):
    """Segments are ordered by their number, since a Pi's clock may jump."""

    def __init__(self, settings: Settings | None = None, **options: Any) -> None:
        self._settings = Settings.of(settings, **options)
        if self._settings.record_dir is None:
            raise SettingsError("set record_dir to the folder that takes the segments")
        self._folder = self._settings.record_dir
        self.name = str(self._folder)
        self._cap_bytes = int(self._settings.record_max_gb * 1e9)
        self._lock = FileLock(self._folder / ".kinesight.lock", timeout=0, thread_local=False)
        check_output(Path(self._lock.lock_file))
        self._reserve = Reserve(self._folder, self._settings.reserve_gb)
        self._file: RecordingFile | None = None
        self._began_us = self._last_us = 0
        self._older: deque[tuple[Path, int]] = deque()
        self._older_bytes = 0

    def write(self, packet: Packet) -> None:
        if packet.captured_ns is not None:  # from a live source
            self._reserve.check()
        if self._file is not None and (
            packet.t_us < self._last_us
            or packet.t_us - self._began_us >= self._settings.record_segment_s * 1e6
            or self._file.size >= self._cap_bytes / _MIN_SEGMENTS
        ):
            self._file.flush()  # On a full disk this raises, and the segment stays open.
            self._finish()
        if self._file is None:
            self._file = self._begin()
            self._began_us = packet.t_us
        self._last_us = packet.t_us
        self._file.write(packet)

    def close(self) -> None:
        try:
            self._finish()
        finally:
            self._lock.release(force=True)

    def _finish(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _begin(self) -> RecordingFile:
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise RuntimeError(f"another Kinesight is recording into {self._folder}") from None
        # Looked up anew each time, since people move and delete segments while we run.
        named = numbered_segments(self._folder)
        self._older = deque((path, size) for _, path in named if (size := _own_size(path)) >= 0)
        self._older_bytes = sum(size for _, size in self._older)
        number = named[-1][0] + 1 if named else 1
        path = self._folder / f"kinesight-{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.mcap"
        return RecordingFile(
            path,
            self._settings,
            mode="xb",
            library=_LIBRARY.decode(),
            chunk_bytes=min(CHUNK_BYTES, self._cap_bytes // _MIN_SEGMENTS),
            reserve=self._make_room,
        )

    def _make_room(self, current_bytes: int) -> None:
        while self._older and self._older_bytes + current_bytes > self._cap_bytes:
            path, size = self._older[0]
            if _own_size(path) >= 0:
                path.unlink(missing_ok=True)
                log.debug("deleted %s to stay under record_max_gb", path)
            self._older.popleft()
            self._older_bytes -= size


def _own_size(path: Path) -> int:
    """The size of a segment, however early it was cut; -1 for anything else."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                if _OPENING.startswith(file.read(len(_OPENING))):
                    return path.stat().st_size
    return -1
