"""What the runner is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from kinesight.core.parts import Output, Source, Stage
from kinesight.core.run import Run
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.settings import Settings


class Outputs(Protocol):
    def open(self, run: Run, settings: Settings) -> Sequence[Output]:
        """Those that the settings ask for and that are not open yet: all of them, or none."""

    def retire(self, settings: Settings) -> Sequence[Output]:
        """The open ones that do not suit these settings, for the caller to close."""


@dataclass(frozen=True)
class Parts:
    """What a run is made of, in the order in which a packet meets them."""

    sources: Sequence[Source]
    early_stages: Sequence[Stage]
    detector: DetectorSlot
    late_stages: Sequence[Stage]
    outputs: Outputs
    warm_up: Callable[[], None]
