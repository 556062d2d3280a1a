"""Running stages one after another."""

import logging
import time
from collections.abc import Sequence

from kinesight.core.errors import describe
from kinesight.core.fields import CORE_KEYS
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.stats import Stats
from kinesight.settings import Settings

_log = logging.getLogger(__name__)


class Chain:
    """Resets, runs and times stages. A `forgiving` one logs and counts a failure, and goes on."""

    def __init__(self, stages: Sequence[Stage], stats: Stats, *, forgiving: bool = False) -> None:
        self._stages = stages
        self._stats = stats
        self._forgiving = forgiving

    def __call__(self, packet: Packet) -> None:
        for stage in self._stages:
            try:
                self._run(stage, packet)
            except Exception as error:
                if not self._forgiving:
                    raise
                self._stats.failed(stage.name, describe(error))
                _log.warning("the %s stage failed: %s", stage.name, describe(error))

    def redo(self, packet: Packet, before: Settings) -> None:
        for stage in self._stages:
            if stage.wants(packet):
                stage.redo(packet, before)

    def _run(self, stage: Stage, packet: Packet) -> None:
        if packet.reset:
            stage.reset(packet.reset)
        if stage.wants(packet):
            started = time.perf_counter()
            stage(packet)
            self._stats.timed(stage.name, time.perf_counter() - started)
            _refuse_core_keys(packet, stage.name)


def _refuse_core_keys(packet: Packet, stage: str) -> None:
    taken = packet.extras.keys() & CORE_KEYS["frame"]
    for person in packet.people:
        taken |= person.extras.keys() & CORE_KEYS["person"]
    if taken:
        # A live run goes on without them.
        for extras in (packet.extras, *(person.extras for person in packet.people)):
            for key in taken:
                extras.pop(key, None)
        raise ValueError(
            f"{stage} sets extras[{min(taken)!r}], which is one of Kinesight's own keys: "
            "choose another name"
        )
