"""The parts of one run, from its settings and from what the caller brings."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from kinesight.assembly.outputs import RunOutputs
from kinesight.assembly.sharing import Shared, open_detector
from kinesight.assembly.stages import early_stages, late_stages, plugin_stages
from kinesight.core.detector import Detector, as_detector
from kinesight.core.parts import AnyStage, Output, Source, as_stage
from kinesight.core.poses import PosesLike
from kinesight.core.stats import Stats
from kinesight.core.traits import Trait
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.runtime.modes import FILE, Mode
from kinesight.runtime.parts import Parts
from kinesight.settings import Settings
from kinesight.settings.shapes import is_tangled
from kinesight.stages.falls import AlertStore
from kinesight_drivers.frames.frame import Pixels

AnyDetector: TypeAlias = Detector | Callable[[Pixels], PosesLike]


def assemble(
    settings: Settings,
    stats: Stats,
    mode: Mode,
    sources: Sequence[Source],
    stages: Sequence[AnyStage],
    detector: AnyDetector | None,
    files: Sequence[Output],
    outputs: Sequence[Output],
    shared: Shared | None = None,
) -> Parts:
    """Nothing is opened or loaded yet."""
    _warn_of_tangles(settings)
    borrowed = None if detector is None else as_detector(detector)

    def get_detector() -> AbstractContextManager[Detector]:
        if borrowed is not None:
            return nullcontext(borrowed)
        return (shared.detectors.borrow if shared else open_detector)(settings, mode is FILE)

    def warm_up() -> None:
        from kinesight.assembly.warming import warm_up

        warm_up(settings, None if slot.is_empty else slot.detector)

    slot = DetectorSlot(get_detector if settings.poses else None, stats)
    own_stages = map(as_stage, [*plugin_stages(settings), *stages])
    alerts = None
    if shared and mode is not FILE:
        alerts = AlertStore(shared.alerts_path, replays=Trait.FILE in sources[0].traits)
    late = late_stages(settings, stats, lambda: slot.detector, alerts, keeps_pace=mode.keeps_pace)
    return Parts(
        sources,
        early_stages(settings, stats),
        slot,
        [*late, *own_stages],
        RunOutputs(files, outputs, shared),
        warm_up,
    )


def _warn_of_tangles(settings: Settings) -> None:
    for noun, shapes in (("zone", settings.zones), ("ignored area", settings.ignore)):
        for name in (name for name in shapes if is_tangled(shapes[name])):
            message = "the outline of the %s %r crosses itself: list the corners in order around it"
            logging.getLogger(__name__).warning(message, noun, name)
