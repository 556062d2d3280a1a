"""The one runner behind the command line, the service and the library."""

import atexit
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from kinesight.core.errors import Failures
from kinesight.core.fields import Fields
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source, Stage
from kinesight.core.playback import Playback
from kinesight.core.reset import Reset
from kinesight.core.run import Run
from kinesight.core.stats import Stats
from kinesight.runtime.chain import Chain
from kinesight.runtime.delivery import Delivery
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.runtime.modes import Mode, Packets
from kinesight.runtime.resets import mark_resets
from kinesight.settings import Live, Settings, SettingsError


@dataclass(frozen=True)
class Parts:
    """What a run is made of, in the order in which a packet meets them."""

    sources: Sequence[Source]
    early_stages: Sequence[Stage]
    detector: DetectorSlot
    late_stages: Sequence[Stage]
    open_outputs: Callable[[Run], Sequence[Output]]
    warm_up: Callable[[], None]


class Runner:
    """Iterate it for finished packets. It runs once, and finishes its outputs however it ends."""

    def __init__(
        self, parts: Parts, mode: Mode, settings: Settings, stats: Stats, playback: Playback
    ) -> None:
        self.settings = settings
        self.stats = stats
        self.playback = playback
        self.source = parts.sources[0]
        """The source now running."""
        stages = [*parts.early_stages, *parts.late_stages]
        self.fields = fields = Fields(field for stage in stages for field in stage.fields)
        # A recording brings the fields of the run that made it.
        self._fields_with = lru_cache(1)(lambda brought: Fields([*fields, *brought, *fields]))
        self._parts = parts
        self._mode = mode
        self._early_stages = Chain(parts.early_stages, stats, forgiving=mode.keeps_pace)
        self._late_stages = Chain(parts.late_stages, stats, forgiving=mode.keeps_pace)
        self._is_warm = False
        self._running: weakref.ref[Packets] | None = None

    def __iter__(self) -> Iterator[Packet]:
        if self._running is not None:
            raise RuntimeError("a pipeline runs once: make a new one")
        running = self._run()
        self._running = weakref.ref(running)  # so that leaving the loop early ends the run
        return running

    def _run(self) -> Packets:
        """Open the outputs, and play each source in turn."""
        with ExitStack() as stack:
            # At exit proper, the threads that finish the files would already be frozen.
            stack.callback(atexit.unregister, atexit.register(self._close_at_exit))
            stack.callback(self._parts.detector.close)
            if self._mode.keeps_pace:
                self.warm_up()
            delivery = stack.enter_context(
                Delivery(
                    self._parts.open_outputs(self),
                    self.stats,
                    lossy=self._mode.keeps_pace,
                    privacy=self.settings.privacy,
                )
            )
            failures = stack.enter_context(Failures())
            for source in self._parts.sources:
                self.source = source
                if not self.playback.stopped:
                    yield from self._play(source, delivery, failures)

    def _play(self, source: Source, delivery: Delivery, failures: Failures) -> Iterator[Packet]:
        """One pass over a source, and one more for each seek."""
        earliest_us = round(self.settings.start * 1e6)
        start_us: int | None = earliest_us
        opening, furthest = Reset.NEW_SOURCE, -1
        while start_us is not None:
            delivered = furthest
            read = self._read(source, max(start_us, earliest_us), opening, failures)
            with closing(self._mode.detect(read, self._parts.detector)) as packets:
                for packet in packets:
                    if self.steerable and not self.playback.admit(packet.t_us - source.origin_us):
                        break
                    self._late_stages(packet)
                    delivery.send(packet, repeated=packet.index <= delivered)
                    furthest = max(furthest, packet.index)
                    self.stats.finished_packet(packet.captured_ns)
                    yield packet
                    if self.playback.stopped:
                        return
            if furthest < 0 and not self.playback.stopped:
                if not failures:
                    failures.add(ValueError(f"{source.name} has nothing in the time asked for"))
                return
            start_us = self.playback.next_start(is_last=source is self._parts.sources[-1])
            opening = Reset.SEEK

    def _read(self, source: Source, start_us: int, opening: Reset, failures: Failures) -> Packets:
        """The source's packets up to `end`, through the stages that come before the detector."""
        end_s = self.settings.end
        with closing(failures.guard(source.packets(start_us))) as packets:
            for packet in mark_resets(packets, opening):
                if end_s and packet.t_us - source.origin_us >= round(end_s * 1e6):
                    return
                packet.settings = self.settings
                packet.fields = self._fields_with(packet.fields) if packet.fields else self.fields
                self._early_stages(packet)
                yield packet

    @property
    def steerable(self) -> bool:
        """Whether the run heeds `playback`, as a file's does."""
        return self._mode.steerable

    @property
    def count(self) -> int | None:
        """About how many packets will come, if that is known."""
        counts = [source.count or 0 for source in self._parts.sources]
        whole = not self.settings.start and self.settings.end is None
        return sum(counts) if whole and all(counts) else None

    def run(self) -> None:
        """Process everything, for the outputs' sake."""
        with self:
            for _ in self:
                pass

    def warm_up(self) -> None:
        """Load the models and compile the kernels now. Live sources do so before they open."""
        if not self._is_warm:
            self._parts.warm_up()
            self._is_warm = True

    def update(self, **changes: Any) -> None:
        """From any thread, change settings that are marked as live."""
        settings = Settings.of(self.settings, **changes)
        if fixed := changes.keys() - set(Settings.marked(Live)):
            raise SettingsError(f"{', '.join(sorted(fixed))} cannot change during a run")
        self.settings = settings
        self.playback.redo()

    def stop(self) -> None:
        """From any thread, end the run after the packet in hand. Outputs are finished."""
        self.playback.stop()
        self.source.interrupt()

    def close(self) -> None:
        """Finish the outputs and release the devices. Call it from the thread that iterates."""
        if self._running is not None and (running := self._running()):
            running.close()
        self._parts.detector.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _close_at_exit(self) -> None:
        self.stop()
        with suppress(ValueError):  # a daemon thread is iterating, and will heed the stop
            self.close()
