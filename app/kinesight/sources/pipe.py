"""Standard input, or a named pipe, as a source."""

import logging
import os
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from kinesight.core.files import readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight.settings import Settings, SettingsError
from kinesight.sources.footage import say_assumed_rate
from kinesight_drivers.frames.frame import turned
from kinesight_drivers.frames.pipe import VideoPipe


class PipeSource(Source):
    """Reads a video as from a file: no frame is dropped, so a slow run holds the writer back.

    Under `realtime`, frames that have neither times nor a rate are timed by their arrival.
    """

    traits = Trait.STORED | Trait.VIDEO | Trait.UNTIMED

    def __init__(self, path: Path | None, settings: Settings) -> None:
        if path is None and os.isatty(0):
            raise SettingsError("- reads a video from a pipe, and standard input is a terminal")
        self._pipe = VideoPipe(path, settings.fps)
        self._settings = settings
        self._is_read = False
        self.name = "stdin" if path is None else readable_name(path)
        self.paths = [] if path is None else [path]
        self.rate_hz = settings.fps

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        if self._is_read:
            return
        self._is_read, began_ns = True, 0
        with closing(self._pipe.frames()) as frames:
            for index, t_us, stored in frames:
                if index == 0:
                    began_ns = time.monotonic_ns()
                    self._explain_times()
                elif self._pipe.rate_is_assumed and self._settings.realtime:
                    t_us = (time.monotonic_ns() - began_ns) // 1000
                if t_us >= start_us:
                    frame = turned(stored, self._settings.camera_rotation)
                    yield Packet(self.name, index, t_us, frame.width, frame.height, frame)

    def interrupt(self) -> None:
        self._pipe.interrupt()

    def _explain_times(self) -> None:
        if self._pipe.rate_is_assumed and not self._settings.realtime:
            say_assumed_rate(self.name, self._pipe.rate_hz)
        elif self._settings.fps and not self._pipe.is_bare:
            logging.getLogger(__name__).warning(
                "%s has times of its own, so fps does not apply", self.name
            )
