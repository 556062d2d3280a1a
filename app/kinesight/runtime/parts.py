"""What the runner is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from kinesight.core.parts import Output, Source, Stage
from kinesight.core.run import Run
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.settings import Settings


class Outputs(Protocol):
    """A run's outputs, by kind. Those of one kind are opened and replaced together."""

    def open(self, run: Run, settings: Settings) -> Mapping[str, Sequence[Output]]:
        """Open every kind that is not open yet or, if one fails, none of them."""

    def retire(self, settings: Settings) -> Sequence[str]:
        """The open kinds that do not suit these settings, for the caller to close."""


@dataclass(frozen=True)
class Parts:
    """What a run is made of, in the order in which a packet meets them."""

    sources: Sequence[Source]
    early_stages: Sequence[Stage]
    detector: DetectorSlot
    late_stages: Sequence[Stage]
    outputs: Outputs
    warm_up: Callable[[], None]
