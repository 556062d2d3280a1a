"""The one runner behind the command line, the service and the library."""

import atexit
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, Self

from kinesight.core.errors import Failures
from kinesight.core.fields import Fields
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.playback import Cue, Playback
from kinesight.core.reset import Reset
from kinesight.core.run import SettingsStore
from kinesight.core.stats import Stats
from kinesight.runtime.chain import Chain
from kinesight.runtime.dating import Dating
from kinesight.runtime.delivery import Delivery
from kinesight.runtime.modes import Mode, Packets
from kinesight.runtime.parts import Parts
from kinesight.runtime.redoing import apply_settings, redone
from kinesight.runtime.resets import mark_resets
from kinesight.runtime.seeking import Start, find_start
from kinesight.settings import Live, Settings, SettingsError


class Runner:
    """Iterate it for finished packets. It runs once, and finishes its outputs however it ends."""

    def __init__(
        self, parts: Parts, mode: Mode, settings: Settings, stats: Stats, playback: Playback
    ) -> None:
        self.settings = settings
        self.stats = stats
        self.playback = playback
        self.sources = parts.sources
        self.store: SettingsStore | None = None
        self.source = parts.sources[0]
        """The source now running."""
        self.finishing = threading.Event()
        """Set when the stages are done, and only the outputs are left to finish."""
        stages = [*parts.early_stages, *parts.late_stages]
        self.fields = Fields(field for stage in stages for field in stage.fields)
        # A recording brings the fields of the run that made it.
        self._fields_with = lru_cache(1)(self.fields.with_recorded)
        self._parts = parts
        self._mode = mode
        self._early_stages = Chain(parts.early_stages, stats, forgiving=mode.keeps_pace)
        self._late_stages = Chain(parts.late_stages, stats, forgiving=mode.keeps_pace)
        self._date = Dating(settings, parts.sources)
        self._is_warm = False
        self._shown: Packet | None = None
        self._furthest = 0, -1
        """The source's number and the index of the last packet that the outputs got."""
        self._updating = threading.Lock()
        self._delivery: Delivery | None = None
        self._reopening = threading.Lock()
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
            self._delivery = delivery = stack.enter_context(
                Delivery(
                    self.stats,
                    lossy=self._mode.keeps_pace,
                    is_private=lambda: self.settings.privacy,
                    stopped=lambda: self.playback.stopped,
                )
            )
            stack.callback(self._begin_finishing)
            self.reopen_outputs()
            failures = stack.enter_context(Failures(self.stats.note_bad_file))
            cue = None if self.playback.stopped else Cue(0)
            while cue is not None:
                self.source = self.sources[cue.source]
                self.source.on_bad_file = self.stats.note_bad_file
                yield from self._play(cue, delivery, failures)
                following = Cue(cue.source + 1) if cue.source + 1 < len(self.sources) else None
                if following or self._shown:
                    cue = self.playback.next_cue(following, partial(self._redo, delivery))
                else:
                    cue = None

    def _play(self, cue: Cue, delivery: Delivery, failures: Failures) -> Iterator[Packet]:
        """One pass over a source. A seek past its end shows its last packet."""
        source, earliest_us = self.source, round(self.settings.start * 1e6)
        start = find_start(source, cue, earliest_us)
        is_seek = self._shown is not None and cue.source == self.playback.source_number
        opening = Reset.SEEK if is_seek else Reset.NEW_SOURCE
        is_empty, delivered = True, self._furthest
        read = self._read(source, start.read_us, opening, failures)
        with closing(self._process(read, cue, start, delivery)) as packets:
            for packet in packets:
                if is_empty:
                    packet.reset, packet.first, is_empty = opening, True, False
                place = cue.source, packet.index
                delivery.send(packet, repeated=place <= delivered)
                self._shown, self._furthest = packet, max(self._furthest, place)
                self.stats.finished_packet(packet.captured_ns)
                yield packet
                if self.playback.stopped:
                    return
        if is_empty and not self.playback.interrupted:
            if start.show_us > earliest_us and not cue.back:
                end_us = min(start.show_us, self.end_us(source) or start.show_us)
                yield from self._play(cue._replace(t_us=end_us, back=1), delivery, failures)
            elif not failures:
                failures.add(ValueError(f"{source.name} has nothing in the time asked for"))

    def _read(self, source: Source, start_us: int, opening: Reset, failures: Failures) -> Packets:
        """The source's packets up to `end`, through the stages that come before the detector."""
        end_s = self.settings.end
        with closing(failures.guard(source.packets(start_us))) as packets:
            for packet in mark_resets(packets, opening):
                if end_s and packet.t_us - source.origin_us >= round(end_s * 1e6):
                    return
                packet.settings = self.settings
                self._date(packet, source)
                packet.fields = self._fields_with(packet.fields) if packet.fields else self.fields
                self._early_stages(packet)
                yield packet

    def _process(self, read: Packets, cue: Cue, start: Start, delivery: Delivery) -> Packets:
        """Detect, wait for each packet's turn, and run the later stages. A lead-in is not shown."""
        source, playback, redo = self.source, self.playback, partial(self._redo, delivery)
        with closing(self._mode.detect(read, self._parts.detector)) as packets, _waking(source):
            for packet in packets:
                t_us = packet.t_us - source.origin_us
                is_lead_in = cue.lead_in and t_us < start.show_us and not playback.interrupted
                if self.steerable and not is_lead_in:
                    if not playback.admit(cue.source, t_us, redo):
                        return
                    apply_settings(packet, self.settings, self._parts.detector)
                self._late_stages(packet)
                if not is_lead_in:
                    yield packet

    def _redo(self, delivery: Delivery) -> None:
        """Show the paused packet under the present settings."""
        if self._shown is not None:
            packet = redone(self._shown, self.settings, self._parts.detector, self._late_stages)
            delivery.send(packet, repeated=True)

    @property
    def steerable(self) -> bool:
        """Whether the run heeds `playback`, as a file's does."""
        return self._mode.steerable

    def end_us(self, source: Source) -> int | None:
        """Where a source stops playing, from its start, if that is known."""
        if source.duration_us is None or not self.settings.end:
            return source.duration_us
        return min(source.duration_us, round(self.settings.end * 1e6))

    @property
    def count(self) -> int | None:
        """About how many packets will come, if that is known."""
        counts = [source.count or 0 for source in self.sources]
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
        with self._updating:
            settings = Settings.of(self.settings, **changes)
            if fixed := changes.keys() - set(Settings.marked(Live)):
                raise SettingsError(f"{', '.join(sorted(fixed))} cannot change during a run")
            self.settings = settings
            if self.store:
                self.store.keep(changes)
        self.playback.redo()

    def acknowledge(self, id_: int | None) -> None:
        """From any thread, end this person's open alert with the next packet."""
        for stage in self._parts.late_stages:
            stage.acknowledge(id_)

    def update_outputs(self, **changes: Any) -> None:
        """Change settings that only outputs read. `privacy` hides the pictures at once, and all
        else waits for `reopen_outputs`."""
        with self._updating:
            self.settings = Settings.of(self.settings, **changes)

    def reopen_outputs(self) -> None:
        """From any thread, make the outputs suit the settings. The stages go on meanwhile."""
        with self._reopening:
            if delivery := self._delivery:
                settings, outputs = self.settings, self._parts.outputs
                delivery.remove(outputs.retire(settings))
                delivery.add(outputs.open(self, settings), private=settings.privacy)

    def _begin_finishing(self) -> None:
        self.finishing.set()
        with self._reopening:
            self._delivery = None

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


@contextmanager
def _waking(source: Source) -> Iterator[None]:
    """A run that ends early waits for its reading thread, which may wait for a silent pipe."""
    try:
        yield
    except BaseException:
        source.interrupt()
        raise
