"""The order of the built-in stages, and the running of them."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence

from kinesight.core.errors import describe
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.stages.zones import zone_stages

NamedStages = Iterator[tuple[str, Sequence[Stage]]]
_log = logging.getLogger(__name__)


def before_network(settings: Settings, first: Packet, live: bool) -> NamedStages:
    """The stages for a stream that begins with `first`. Only those that it needs are imported."""
    if settings.flip:
        from kinesight.stages.mirror import mirror

        yield "flip", [mirror]
    # An event camera may join a live stream late.
    if first.events is not None or settings.simulate_events or live:
        from kinesight.stages.events import event_stages

        yield "events", event_stages(settings)
    if settings.poses and first.frame is not None:
        from kinesight.stages.people import schedule_stages

        yield "gate", schedule_stages(settings)


def after_network(settings: Settings, first: Packet, stats: Stats) -> NamedStages:
    if settings.features:
        from kinesight.stages.features import feature_stages

        yield "features", feature_stages(settings, stats)
    if settings.poses and first.frame is not None:
        from kinesight.stages.people import people_stages

        yield "people", people_stages(settings, stats)
    if first.disparity is not None:
        from kinesight.stages.features import depth_stages

        yield "depth", depth_stages(settings, stats)
    if settings.classify or settings.segment:
        from kinesight.stages.labels import network_stages

        yield "labels", network_stages(settings)
    yield "zones", zone_stages(settings)  # even with none, since a run can be given some


class Chain:
    """Runs stages in order and times them. They are made anew for each stream's first packet.

    A `forgiving` chain logs and counts a stage that raises, and goes on to the next.
    """

    def __init__(
        self, make: Callable[[Packet], NamedStages], stats: Stats, *, forgiving: bool = False
    ) -> None:
        self._make = make
        self._stats = stats
        self._forgiving = forgiving
        self._groups: list[tuple[str, Sequence[Stage]]] = []

    def __call__(self, packet: Packet) -> None:
        if packet.first:
            self._groups = [(name, stages) for name, stages in self._make(packet) if stages]
        for name, stages in self._groups:
            started = time.perf_counter()
            try:
                for stage in stages:
                    stage(packet)
            except Exception as error:
                if not self._forgiving:
                    raise
                self._stats.failed(name)
                _log.warning("the %s stage failed: %s", name, describe(error))
            self._stats.timed(name, time.perf_counter() - started)
