"""What kind of run a packet belongs to, and the name by which the history knows its source."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight.history.runs import Kind, undated_source
from kinesight.settings import Settings

_SAMPLE_BYTES = 1 << 20


class Origins:
    """A file that is played at its own pace is still a file, except to the service."""

    def __init__(self, settings: Settings, sources: Sequence[Source], *, is_service: bool) -> None:
        self._settings = settings
        self._sources = sources
        self._is_played = sources[0].live and Trait.PLAYED in sources[0].traits and not is_service

    def is_camera(self, packet: Packet) -> bool:
        return not self._is_played and (self._sources[0].live or packet.captured_ns is not None)

    def kind(self, packet: Packet) -> Kind:
        if self.is_camera(packet) or self._settings.loop:
            return "live"
        # A played file's packets are dated by the clock. A recording's name their own camera.
        by_clock = self._is_played and packet.source == self._sources[0].name
        return "replay" if self._settings.filmed_at or (packet.time and not by_clock) else "undated"

    def identity(self, first: Packet) -> str:
        """A video is known by its name and size, so that it is the same under any path."""
        name, file = first.source, Path(first.source)
        if self.kind(first) == "undated":
            named = [each for each in self._sources if each.name == name or not self._sources[1:]]
            if named and (digest := _digest(named[0].paths)):
                name = undated_source(Path(named[0].name).name, digest, first.t_us)
        elif first.run is None and os.path.isfile(file):  # noqa: PTH113 - any text may be a name
            name = f"{file.name} ({file.stat().st_size} bytes)"
        return name.encode(errors="replace").decode()

    def length_us(self) -> int:
        """How much of the sources will run, as far as that is known."""
        start_us, end_s = round(self._settings.start * 1e6), self._settings.end
        ends_us = [each.duration_us or 0 for each in self._sources]
        if end_s:
            ends_us = [min(each, round(end_s * 1e6)) for each in ends_us]
        return sum(max(each - start_us, 0) for each in ends_us)


def _digest(paths: Sequence[Path]) -> str | None:
    """Without a date, name and size are not enough: some recorders fill the same files anew."""
    with suppress(OSError):
        if paths and all(path.is_file() for path in paths):
            digest = hashlib.sha256(str([path.stat().st_size for path in paths]).encode())
            with paths[0].open("rb") as first, paths[-1].open("rb") as last:
                last.seek(max(paths[-1].stat().st_size - _SAMPLE_BYTES, 0))
                digest.update(first.read(_SAMPLE_BYTES) + last.read(_SAMPLE_BYTES))
            return digest.hexdigest()[:16]
    return None
