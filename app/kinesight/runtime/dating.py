"""Gives packets their date. Only `time` follows the system's clock: `t_us` never jumps."""

import secrets
import time
from collections.abc import Sequence
from datetime import datetime

from kinesight.core.dates import local_time, now_us, unix_us
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.settings import Settings, SettingsError

_LETTERS = "bcdfghjklmnpqrstvwxz"
"""Of a run's name, which no spreadsheet takes for a number or a date."""


class Dating:
    """Live packets get the time of their capture. A file's have none, unless `filmed_at` is set."""

    def __init__(self, settings: Settings, sources: Sequence[Source]) -> None:
        if settings.filmed_at and len(sources) > 1:
            raise SettingsError("filmed_at is when one source began: run them one at a time")
        if settings.filmed_at and sources[0].live and not sources[0].paths:
            raise SettingsError("filmed_at is for files: a camera's results are dated by the clock")
        self._filmed_at = settings.filmed_at
        self._loops = settings.loop
        self._run = "".join(secrets.choice(_LETTERS) for _ in range(8))

    def __call__(self, packet: Packet, source: Source) -> None:
        if self._filmed_at:
            packet.time = self._after_start(self._filmed_at, packet.t_us - source.origin_us)
        # A recording keeps its dates, unless they would come round again.
        elif (source.live or packet.captured_ns) and (packet.time is None or self._loops):
            age_ns = time.monotonic_ns() - packet.captured_ns if packet.captured_ns else 0
            packet.time, packet.run = local_time(now_us() - age_ns // 1000), self._run

    @staticmethod
    def _after_start(start: datetime, elapsed_us: int) -> datetime:
        moment = local_time(unix_us(start) + elapsed_us)
        return moment.astimezone(start.tzinfo) if start.tzinfo else moment
