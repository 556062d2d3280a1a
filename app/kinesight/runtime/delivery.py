"""Hands finished packets to the outputs, each on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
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
    """

    def __init__(
        self,
        outputs: Sequence[Output],
        stats: Stats,
        *,
        lossy: bool,
        privacy: bool,
        stopped: Callable[[], bool],
    ) -> None:
        self._threads = [
            DeliveryThread(output, stats, stopped, lossy=lossy or output.is_monitor)
            for output in outputs
        ]
        self._privacy = PrivacyFilter() if privacy else None

    def send(self, packet: Packet, *, repeated: bool = False) -> None:
        """A packet that is `repeated` after a seek goes to the monitors alone."""
        if self._privacy and self._threads:
            packet = self._privacy(packet)
        for thread in self._threads:
            if thread.output.is_monitor or not repeated:
                thread.send(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, interrupted: type[BaseException] | None, *_: object) -> None:
        """Finish the outputs. After a KeyboardInterrupt none is waited for long."""
        for thread in self._threads:
            thread.channel.close()
        deadline = time.monotonic() + _PATIENCE_S
        for thread in self._threads:
            thread.finish(deadline, hurry=interrupted is KeyboardInterrupt)
        for thread in self._threads:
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
