"""The one runner behind the command line, the service and the library."""

import atexit
import os
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

from kinesight.assembly.outputs import file_outputs, service_outputs
from kinesight.assembly.sources import open_sources
from kinesight.assembly.stages import Chain, NamedStages, after_network, before_network
from kinesight.core.errors import Failures
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source, Stage
from kinesight.core.stats import Stats
from kinesight.runtime.delivery import Delivery
from kinesight.runtime.detection import detect_ahead, detect_aside
from kinesight.runtime.detector_slot import PoseNetwork
from kinesight.runtime.playback import Playback
from kinesight.settings import Live, Settings, SettingsError

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector


class Pipeline:
    """Iterate it for finished packets: `for result in Pipeline("walk.mp4"): ...`

    Keywords are settings, and override `settings`. Your `stages` run after the built-in ones, and
    your `outputs` beside those of `out`. A `detector` is used instead of a new one, and left open.
    A pipeline runs once. Its files are finished when the loop ends, however it does.
    """

    def __init__(
        self,
        *sources: str | os.PathLike[str] | Source,
        settings: Settings | None = None,
        stages: Sequence[Stage] = (),
        outputs: Sequence[Output] = (),
        detector: "PoseDetector | None" = None,
        **options: Any,
    ) -> None:
        if names := [os.fspath(source) for source in sources if not isinstance(source, Source)]:
            options["sources"] = names
        self.settings = settings = Settings.of(settings, **options)
        self.stats = Stats()
        self.playback = Playback(self.stats, speed=settings.speed if settings.view else None)
        self._sources = list(self._open(sources)) or open_sources(settings, self.stats)
        if settings.realtime or settings.loop:
            from kinesight.sources.live import as_camera

            if len(self._sources) > 1:
                raise SettingsError("only one source at a time can act as a camera")
            self._sources = [as_camera(self._sources[0], settings, self.stats)]
        self.source = self._sources[0]
        """The source now running."""
        self._live = any(source.live for source in self._sources)
        self._stages = stages
        self._files = file_outputs(settings, self._sources)
        self._outputs = outputs
        self._network = PoseNetwork(settings, self.stats, detector, throughput=not self._live)
        self._warm = False
        self._running: weakref.ref[Generator[Packet, None, None]] | None = None

    @property
    def count(self) -> int | None:
        """About how many packets will come, if that is known."""
        counts = [source.count or 0 for source in self._sources]
        whole = not self.settings.start and self.settings.end is None
        return sum(counts) if whole and all(counts) else None

    @property
    def written(self) -> list[str]:
        """The names of the outputs that `out` asked for."""
        return [output.name for output in self._files]

    def __iter__(self) -> Iterator[Packet]:
        if self._running is not None:
            raise RuntimeError("a pipeline runs once: make a new one")
        running = self._run()
        self._running = weakref.ref(running)  # so that leaving the loop early ends the run
        return running

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self) -> None:
        """Process everything, for the outputs' sake."""
        with self:
            for _ in self:
                pass

    def stop(self) -> None:
        """From any thread, end the run after the packet in hand. Outputs are finished."""
        self.playback.stop()
        self.source.interrupt()

    def close(self) -> None:
        """Finish the outputs and release the devices. Call it from the thread that iterates."""
        if self._running is not None and (running := self._running()):
            running.close()
        self._network.close()

    def update(self, **changes: Any) -> None:
        """From any thread, change settings that are marked as live."""
        settings = Settings.of(self.settings, **changes)
        if fixed := changes.keys() - set(Settings.marked(Live)):
            raise SettingsError(f"{', '.join(sorted(fixed))} cannot change during a run")
        self.settings = settings
        self.playback.redo()

    def warm_up(self) -> None:
        """Load the models and compile the kernels now. Live sources do so before they open."""
        if not self._warm:
            from kinesight.assembly.warming import warm_up

            warm_up(self.settings, self._network.detector if self.settings.poses else None)
            self._warm = True

    def _open(self, sources: Sequence[Any]) -> Iterator[Source]:
        for ready, group in groupby(sources, lambda source: isinstance(source, Source)):
            if ready:
                yield from group
            else:
                names = [os.fspath(source) for source in group]
                yield from open_sources(Settings.of(self.settings, sources=names), self.stats)

    def _run(self) -> Generator[Packet, None, None]:
        with ExitStack() as stack:
            # At exit proper, the threads that finish the files would already be frozen.
            stack.callback(atexit.unregister, atexit.register(self._close_at_exit))
            stack.callback(self._network.close)
            if self._live:
                self.warm_up()
            delivery = stack.enter_context(self._delivery())
            failures = stack.enter_context(Failures())
            for source in self._sources:
                self.source = source
                if not self.playback.stopped:
                    yield from self._play(source, delivery, failures)

    def _close_at_exit(self) -> None:
        self.stop()
        with suppress(ValueError):  # a daemon thread is iterating, and will heed the stop
            self.close()

    def _delivery(self) -> Delivery:
        outputs, monitors = [*self._files, *self._outputs], []
        with ExitStack() as undo:  # a port may be taken, or a folder locked
            for output in service_outputs(self.settings, self.stats):
                outputs.append(undo.enter_context(closing(output)))
            if self.settings.view:
                from kinesight.web import ViewOutput

                monitors.append(ViewOutput(self))
            undo.pop_all()
        privacy = self.settings.privacy
        return Delivery(outputs, monitors, self.stats, live=self._live, privacy=privacy)

    def _play(self, source: Source, delivery: Delivery, failures: Failures) -> Iterator[Packet]:
        """One pass over a source, and one more for each seek."""
        stages = Chain(self._later_stages, self.stats, forgiving=source.live)
        hold = self.settings.view and not source.live and source is self._sources[-1]
        earliest_us = round(self.settings.start * 1e6)
        start_us: int | None = earliest_us
        furthest = -1
        while start_us is not None:
            delivered = furthest
            with closing(self._detected(source, max(start_us, earliest_us), failures)) as packets:
                for packet in packets:
                    if not source.live and not self.playback.admit(packet.t_us - source.origin_us):
                        break
                    stages(packet)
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
            start_us = self.playback.next_start(hold=hold)

    def _detected(
        self, source: Source, start_us: int, failures: Failures
    ) -> Generator[Packet, None, None]:
        packets = self._prepared(source, start_us, failures)
        if source.live:
            return detect_aside(packets, self._network, self.stats)
        return detect_ahead(packets, self._network, self.settings.detect_every)

    def _prepared(
        self, source: Source, start_us: int, failures: Failures
    ) -> Generator[Packet, None, None]:
        """The source's packets up to `end`, through the stages that come before the network."""
        settings = self.settings
        stages = Chain(
            lambda first: before_network(settings, first, source.live),
            self.stats,
            forgiving=source.live,
        )
        size = None
        with closing(failures.guard(source.packets(start_us))) as packets:
            for packet in packets:
                if settings.end and packet.t_us - source.origin_us >= round(settings.end * 1e6):
                    return
                resized = size != (packet.width, packet.height)
                packet.first |= size is None or (resized and not packet.still)
                size = packet.width, packet.height
                packet.settings = self.settings
                stages(packet)
                yield packet

    def _later_stages(self, first: Packet) -> NamedStages:
        yield from after_network(self.settings, first, self.stats)
        for stage in self._stages:
            yield getattr(stage, "__name__", type(stage).__name__), [stage]
