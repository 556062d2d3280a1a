"""`Stream`: the stages and outputs of a pipeline, in the caller's own loop."""

import time
from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from kinesight.assembly.files import file_outputs
from kinesight.assembly.parts import AnyDetector, assemble
from kinesight.core.packet import Packet
from kinesight.core.parts import AnyStage, Output
from kinesight.core.playback import Playback
from kinesight.core.reset import Reset
from kinesight.core.stats import Stats
from kinesight.runtime.modes import OWN_LOOP
from kinesight.runtime.runner import Runner
from kinesight.settings import Settings, SettingsError
from kinesight.sources.arrays import HandedFrames

_FOR_SOURCES = ("sources", "start", "end", "realtime", "loop")


class Stream:
    """`with Stream(out="people.jsonl") as stream: packet = stream.process(rgb, t_us=...)`

    The keywords are those of `Pipeline`. Call a stream from one thread at a time.
    """

    def __init__(
        self,
        *,
        settings: Settings | None = None,
        stages: Sequence[AnyStage] = (),
        outputs: Sequence[Output] = (),
        detector: AnyDetector | None = None,
        **options: Any,
    ) -> None:
        settings = Settings.of(settings, **options)
        if given := [key for key in _FOR_SOURCES if getattr(settings, key)]:
            raise SettingsError(f"{', '.join(given)}: not for a Stream, which is given its frames")
        self.stats = stats = Stats()
        self._frames = frames = HandedFrames(settings.camera_rotation)
        files = file_outputs(settings, [frames])
        parts = assemble(settings, stats, OWN_LOOP, [frames], stages, detector, files, outputs)
        self._runner = Runner(parts, OWN_LOOP, settings, stats, Playback(stats))
        self._results = iter(self._runner)
        self._began_ns: int | None = None

    @property
    def settings(self) -> Settings:
        return self._runner.settings

    def process(self, rgb: ArrayLike, t_us: int | None = None) -> Packet:
        """The result for a uint8 picture, RGB `[h, w, 3]` or grey `[h, w]`, which is copied.

        `t_us` is its time in microseconds. By default that follows from `fps` if it is set, and
        is otherwise read from the clock, which also gives the result a `time`.
        """
        is_live = t_us is None and not self.settings.fps
        self._frames.hand(rgb, self._now_us() if t_us is None else t_us, live=is_live)
        packet = next(self._results, None)
        if packet is None:
            raise RuntimeError("the stream is closed, or was ended by an error: make a new one")
        return packet

    def reset(self, reason: Reset = Reset.NEW_SOURCE) -> None:
        """Say that the next picture does not follow on from the last, as with another video."""
        self._frames.reset(Reset(reason))

    def update(self, **changes: Any) -> None:
        """From any thread, change settings that are marked as live."""
        self._runner.update(**changes)

    def warm_up(self) -> None:
        """Load the models and compile the kernels now, rather than with the first picture."""
        self._runner.warm_up()

    def close(self) -> None:
        """Finish the outputs and release the devices."""
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _now_us(self) -> int:
        if self.settings.fps:
            return round(self._frames.handed * 1e6 / self.settings.fps)
        now_ns = time.monotonic_ns()
        self._began_ns = self._began_ns or now_ns
        return (now_ns - self._began_ns) // 1000
