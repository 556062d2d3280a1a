"""Hands finished packets to the outputs, each on a thread of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Self

from kinesight.core.errors import describe
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.stats import Stats
from kinesight.runtime.channel import Channel, room_for
from kinesight.runtime.privacy import PrivacyFilter

_BACKLOG = 30
_EVENT_BACKLOG = 5000
_PATIENCE_S = 0.8
"""How long a run that must end waits for an output's backlog."""
_CLOSING_S = 10.0
_BLOCKED_S = 5.0
"""An output that has been in one write for this long is blocked, as by a pipe that nobody reads."""
_POLL_S = 0.2
_log = logging.getLogger(__name__)


class Delivery:
    """Every output gets every packet, and a failure ends the run.

    If it is `lossy`, and for a monitor always, an output that lags or fails loses packets, which
    are counted, and the run goes on. Packets with urgent events wait for it instead.
    Once the run has been `stopped`, no blocked output is waited for.

    An output gets no pictures while `is_private`, nor ever if it was opened as `private`.
    """

    def __init__(
        self,
        stats: Stats,
        *,
        lossy: bool,
        is_private: Callable[[], bool],
        stopped: Callable[[], bool],
    ) -> None:
        self._stats = stats
        self._lossy = lossy
        self._is_private = is_private
        self._stopped = stopped
        self._filter = PrivacyFilter()
        self._lock = threading.Lock()
        self._threads: dict[str, list[DeliveryThread]] = {}
        self._private_kinds: set[str] = set()
        self._missed: dict[str, deque[Packet]] = {}
        """For each kind that has been removed, the events and resets that have come since."""

    def add(self, kinds: Mapping[str, Sequence[Output]], *, private: bool) -> None:
        """Each kind first gets what it has missed since it was removed."""
        start = partial(DeliveryThread, stats=self._stats, stopped=self._stopped)
        for kind, outputs in kinds.items():
            threads = [start(each, lossy=self._lossy or each.is_monitor) for each in outputs]
            with self._lock:
                self._threads[kind] = threads
                if private:
                    self._private_kinds.add(kind)
                for packet in self._missed.pop(kind, ()):
                    self._send(packet, [kind], repeated=False)

    def remove(self, kinds: Sequence[str]) -> None:
        """Finish these kinds' outputs, while another thread goes on sending to the rest."""
        with self._lock:
            leaving = [thread for kind in kinds for thread in self._threads.pop(kind)]
            self._private_kinds.difference_update(kinds)
            self._missed |= {kind: deque(maxlen=_EVENT_BACKLOG) for kind in kinds}
        _finish(leaving, hurry=False)
        for thread in leaving:
            self._stats.forget(thread.output.name)

    def send(self, packet: Packet, *, repeated: bool = False) -> None:
        """A packet that is `repeated` after a seek goes to the monitors alone."""
        with self._lock:
            if self._missed and (packet.reset or any(packet.published_events())):
                results = packet.without_pictures()
                for missed in self._missed.values():
                    missed.append(results)
            self._send(packet, self._threads, repeated=repeated)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, interrupted: type[BaseException] | None, *_: object) -> None:
        """Finish the outputs. After a KeyboardInterrupt none is waited for long."""
        _finish([*chain(*self._threads.values())], hurry=interrupted is KeyboardInterrupt)

    def _send(self, packet: Packet, kinds: Iterable[str], *, repeated: bool) -> None:
        filtered = None
        for kind in kinds:
            for thread in self._threads[kind]:
                if repeated and not thread.output.is_monitor:
                    continue
                if kind in self._private_kinds or self._is_private():
                    thread.send(filtered := filtered or self._filter(packet))
                else:
                    thread.send(packet)


def _finish(threads: Sequence["DeliveryThread"], *, hurry: bool) -> None:
    for thread in threads:
        thread.channel.close()
    deadline = time.monotonic() + _PATIENCE_S
    for thread in threads:
        thread.finish(deadline, hurry=hurry)
    for thread in threads:
        thread.check()


class DeliveryThread:
    """Writes to one output."""

    def __init__(
        self, output: Output, stats: Stats, stopped: Callable[[], bool], *, lossy: bool
    ) -> None:
        self.channel: Channel[Packet] = Channel()
        self.output = output
        self._name = output.name
        self._stats = stats
        self._stopped = stopped
        self._lossy = lossy
        self._error: Exception | None = None
        self._writing_since: float | None = None
        self._thread = threading.Thread(target=self._work, name="output", daemon=True)
        self._thread.start()

    def send(self, packet: Packet) -> None:
        room = room_for(packet, _BACKLOG)
        if self._lossy and self._is_blocked():
            self._stats.mark_failing(self._name, "it is blocked")
        while not self.channel.put(packet, room, wait_s=0 if self._lossy else _POLL_S):
            if self._lossy or self.channel.closed or self._is_given_up():
                self.check()
                if not self._keep(packet, room):
                    self._stats.dropped(self._name)
                return

    def _is_blocked(self) -> bool:
        since = self._writing_since
        return since is not None and time.monotonic() - since > _BLOCKED_S

    def _is_given_up(self) -> bool:
        return self._stopped() and self._is_blocked()

    def _keep(self, packet: Packet, room: int) -> bool:
        """Queue a packet past the limit if its events must arrive, at worst without pictures."""
        if not self._has_needed_events(packet):
            return False
        put = partial(self.channel.put, wait_s=0)
        return put(packet, 2 * room) or put(packet.without_pictures(), _EVENT_BACKLOG)

    def _has_needed_events(self, packet: Packet) -> bool:
        return any(self.output.keeps_events or of.urgent for of, _ in packet.published_events())

    def check(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def finish(self, deadline: float, *, hurry: bool) -> None:
        self._thread.join(deadline - time.monotonic())
        while self._thread.is_alive() and not (self._lossy or hurry or self._is_given_up()):
            self._thread.join(_POLL_S)
        if lost := self.channel.keep_only(self._has_needed_events):
            self._stats.dropped(self._name, lost)
        # A slow output may finish its file. One that is stuck in a write is left behind.
        while self._thread.is_alive():
            now = time.monotonic()
            if now - (self._writing_since or now) > _PATIENCE_S or now > deadline + _CLOSING_S:
                _log.warning("%s is blocked, and was left unfinished", self._name)
                return
            self._thread.join(0.02)

    def _work(self) -> None:
        for packet in self.channel:
            self._writing_since = started = time.monotonic()
            try:
                self.output.write(packet)
            except Exception as error:
                self._fail(error)
            else:
                self._stats.timed(self._name, time.monotonic() - started)
            self._writing_since = None
        try:
            self.output.close()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.strerror and not error.filename:
            error.filename = self._name
        reader_left = isinstance(error, BrokenPipeError) and self._name == "stdout"
        if self._lossy and not reader_left:
            self._stats.failed(self._name, describe(error))
            _log.warning("cannot write to %s: %s", self._name, describe(error))
        else:
            self._error = self._error or error
            self.channel.close(discard=True)
