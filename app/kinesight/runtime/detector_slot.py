"""A run's detector, opened when the first frame needs it."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from kinesight.core.detector import Detector, Scanner
from kinesight.core.packet import Detection, Packet
from kinesight.core.scan import WHOLE_SCAN
from kinesight.core.stats import Stats

_LEAST_POSES = 100
"""`max_poses` limits the people who are reported, after ghosts and ignored poses are gone."""


class DetectorSlot:
    """With no `opener`, no frame is looked at."""

    def __init__(
        self, opener: Callable[[], AbstractContextManager[Detector]] | None, stats: Stats
    ) -> None:
        self.stats = stats
        self._opener = opener
        self._detector: Detector | None = None
        self._scanner: Scanner | None = None
        self._opening = threading.Lock()
        self._opened = ExitStack()
        self._free = threading.Semaphore(0)
        """Keeps callers within the detector's concurrency: a redo comes on top of the workers."""

    @property
    def is_empty(self) -> bool:
        return self._opener is None

    @property
    def detector(self) -> Detector:
        with self._opening:  # The reader and the late stages may both be the first to ask.
            return self._detector or self._open()

    def _open(self) -> Detector:
        assert self._opener is not None
        self._detector = self._opened.enter_context(self._opener())
        self._free = threading.Semaphore(self._detector.concurrency)
        self._scanner = self._detector if isinstance(self._detector, Scanner) else None
        return self._detector

    def wants(self, packet: Packet) -> bool:
        return not self.is_empty and packet.wants_detection and packet.frame is not None

    def detect(self, packet: Packet) -> Detection:
        assert packet.frame is not None and packet.settings is not None
        detector, scan = self.detector, WHOLE_SCAN
        settings = packet.settings
        is_sifted = settings.ignore or (settings.track and not packet.still)
        if is_sifted and settings.max_poses < _LEAST_POSES:
            settings = settings.model_copy(update={"max_poses": _LEAST_POSES})
        with self._free:
            started = time.perf_counter()
            if self._scanner is None or packet.still:
                poses = detector.detect(packet.frame, settings)
            else:
                poses = self._scanner.scan(packet.frame, settings, scan := packet.scan)
        self.stats.timed("network", time.perf_counter() - started)
        self.stats.drivers["inference"] = detector.driver
        return Detection(poses, packet.frame, packet.index, packet.t_us, scan)

    def close(self) -> None:
        self._detector = None
        self._opened.close()
