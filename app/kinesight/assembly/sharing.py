"""What a pipeline shares with the other cameras of a service."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kinesight.core.detector import Detector
from kinesight.core.parts import Output
from kinesight.core.run import Run
from kinesight.outputs.mqtt_names import ServiceNames
from kinesight.settings import Live, Settings
from kinesight.settings.pose import PoseSettings

if TYPE_CHECKING:
    from kinesight.outputs.history.output import Unsaved


def open_detector(settings: Settings, throughput: bool) -> AbstractContextManager[Detector]:
    from kinesight.pose import PoseDetector

    return PoseDetector(settings, throughput=throughput)


class Detectors:
    """One detector for all the cameras whose model settings agree, open while any uses it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, tuple[Detector, ExitStack]] = {}
        self._users: Counter[str] = Counter()

    @contextmanager
    def borrow(self, settings: Settings, throughput: bool) -> Iterator[Detector]:
        # The live settings come with each frame, so they may differ.
        fixed = PoseSettings.model_fields.keys() - PoseSettings.marked(Live)
        key = f"{settings.model_dump_json(include=fixed)} {throughput}"
        with self._lock:
            if key not in self._open:
                closer = ExitStack()
                self._open[key] = closer.enter_context(open_detector(settings, throughput)), closer
            detector, closer = self._open[key]
            self._users[key] += 1
        try:
            yield detector
        finally:
            with self._lock:
                self._users[key] -= 1
                if not self._users[key]:
                    del self._open[key], self._users[key]
                    closer.close()


@dataclass(frozen=True)
class Shared:
    detectors: Detectors
    mqtt_names: ServiceNames
    open_page: Callable[[Run], Output]
    """Puts the run on the service's one server."""
    alerts_path: Path
    """Where this camera keeps its open alerts, in the state folder."""
    unsaved: "Unsaved" = field(default_factory=dict)
    """The events that wait for room on the disk, while the camera restarts."""
