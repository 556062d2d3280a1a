"""Encoding clips and thumbnails into their folder."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from kinesight.history.clip_folder import ClipFolder
from kinesight.outputs.history.shots import Shot, fitted_size
from kinesight_drivers.frames.encoding import encode_picture
from kinesight_drivers.frames.frame import resize
from kinesight_drivers.frames.writer import VideoWriter

_THUMBNAIL_SIDE_PX = 480
_THUMBNAIL_QUALITY = 80
_HEADROOM_BYTES = 4_000_000
"""Room is made this far ahead, so that the folder is seldom listed."""
_log = logging.getLogger(__name__)


class ClipFiles:
    """Used by one thread. A clip that fails keeps what was written, and takes no more."""

    def __init__(self, folder: ClipFolder) -> None:
        self._folder = folder
        self._writers: dict[str, VideoWriter] = {}
        self._written_bytes: dict[str, int] = {}
        self._headroom_bytes = min(_HEADROOM_BYTES, folder.cap_bytes // 4)
        self._room_bytes = 0

    def begin(self, stem: str) -> None:
        self._writers[stem] = VideoWriter(self._folder.partial(stem))
        self._written_bytes[stem] = 0
        self._make_room()

    def is_open(self, stem: str) -> bool:
        return stem in self._writers

    def add(self, stem: str, shots: Iterable[Shot]) -> None:
        partial = self._folder.partial(stem)
        for shot in shots:
            if not self.is_open(stem):
                return
            try:
                self._writers[stem].write(shot.drawn(), shot.packet.t_us)
            except Exception:
                with suppress(Exception):
                    self.finish(stem)
                raise
            size = partial.stat().st_size if partial.exists() else 0
            self._use(size - self._written_bytes[stem])
            self._written_bytes[stem] = size
            if size > self._folder.cap_bytes / 2:
                _log.warning("a clip was cut short, since it took half of clip_max_gb")
                self.finish(stem)

    def save_thumbnail(self, path: Path, shot: Shot) -> None:
        picture = resize(shot.drawn(), *fitted_size(*shot.size, _THUMBNAIL_SIDE_PX))
        jpeg = encode_picture(picture, "jpeg", _THUMBNAIL_QUALITY)
        self._use(len(jpeg))
        self._folder.save(path, jpeg)

    def finish(self, stem: str) -> None:
        if writer := self._writers.pop(stem, None):
            del self._written_bytes[stem]
            try:
                writer.close()
            finally:
                self._folder.finish(stem)
                self._folder.make_room(0, set(self._writers))

    def expire(self, kept_from_us: Mapping[str, int]) -> None:
        self._folder.expire(kept_from_us, set(self._writers))

    def _use(self, size: int) -> None:
        self._room_bytes -= size
        if self._room_bytes < self._headroom_bytes / 2:
            self._make_room()

    def _make_room(self) -> None:
        self._folder.make_room(self._headroom_bytes, set(self._writers))
        self._room_bytes = self._headroom_bytes
