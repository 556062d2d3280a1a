"""The built-in stages, in their order."""

from collections.abc import Callable, Iterator

from kinesight.core.detector import Detector
from kinesight.core.parts import AnyStage, Stage
from kinesight.core.plugins import load_plugins
from kinesight.core.stats import Stats
from kinesight.settings import Settings
from kinesight.stages.angles import AngleStage
from kinesight.stages.depth import DepthStage
from kinesight.stages.event_network import EventNetworkStage
from kinesight.stages.events import EventStage
from kinesight.stages.falls import AlertStore, FallStage
from kinesight.stages.features import FeatureStage
from kinesight.stages.gate import GateStage
from kinesight.stages.ignoring import IgnoreCheckStage
from kinesight.stages.labels import LabelStage
from kinesight.stages.lines import LineStage
from kinesight.stages.mirror import MirrorStage
from kinesight.stages.movers import MoverStage
from kinesight.stages.people import PeopleStage
from kinesight.stages.sensor import SensorStage
from kinesight.stages.zones import ZoneStage


def early_stages(settings: Settings, stats: Stats) -> list[Stage]:
    """Those that run before the detector."""
    return [
        SensorStage(settings, stats),
        MirrorStage(settings),
        EventStage(settings),
        GateStage(settings),
    ]


def late_stages(
    settings: Settings,
    stats: Stats,
    detector: Callable[[], Detector],
    alerts: AlertStore | None = None,
    *,
    keeps_pace: bool = False,
) -> list[Stage]:
    """Those that run after it. One that is switched off still declares what a replay may bring."""
    return [
        IgnoreCheckStage(),
        MoverStage(settings),
        PeopleStage(settings, stats, detector, keeps_pace=keeps_pace),
        AngleStage(settings, detector),
        FeatureStage(settings, stats),
        DepthStage(),
        ZoneStage(settings),
        LineStage(settings),
        FallStage(settings, alerts),
        LabelStage(settings),
        *([EventNetworkStage(settings, stats)] if settings.event_model else []),
    ]


def plugin_stages(settings: Settings) -> Iterator[AnyStage]:
    """What the `make_stages` of each plugin returns, if it has one."""
    for plugin in load_plugins(settings.plugins):
        if make_stages := plugin.get("make_stages"):
            yield from make_stages(settings)
