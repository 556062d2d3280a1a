"""What the runner is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kinesight.core.parts import Output, Source, Stage
from kinesight.core.run import Run
from kinesight.runtime.detector_slot import DetectorSlot


@dataclass(frozen=True)
class Parts:
    """What a run is made of, in the order in which a packet meets them."""

    sources: Sequence[Source]
    early_stages: Sequence[Stage]
    detector: DetectorSlot
    late_stages: Sequence[Stage]
    open_outputs: Callable[[Run], Sequence[Output]]
    warm_up: Callable[[], None]
