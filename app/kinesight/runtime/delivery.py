"""Hands finished packets to the outputs, each on a thread of its own."""

import dataclasses
import logging
import threading
import time
from collections.abc import Sequence
from typing import Self

from kinesight.core.errors import describe
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.stats import Stats
from kinesight.runtime.channel import Channel, room_for

_BACKLOG = 30
_PATIENCE_S = 0.8
"""How long a run that must end waits for an output's backlog."""
_CLOSING_S = 10.0
_log = logging.getLogger(__name__)


class Delivery:
    """From files, every output gets every packet and a failure ends the run. From a live source,
    an output that lags or fails loses packets, which are counted, and the run goes on.

    A monitor shows the present: it is always treated as live, and also sees packets again after
    a seek.
    """

    def __init__(
        self,
        outputs: Sequence[Output],
        monitors: Sequence[Output],
        stats: Stats,
        *,
        live: bool,
        privacy: bool,
    ) -> None:
        self._outputs = [DeliveryThread(output, stats, lossy=live) for output in outputs]
        self._monitors = [DeliveryThread(output, stats, lossy=True) for output in monitors]
        self._privacy = privacy

    def send(self, packet: Packet, *, repeated: bool = False) -> None:
        if self._privacy:
            packet = _skeletons_only(packet)
        for courier in self._monitors if repeated else self._outputs + self._monitors:
            courier.send(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, interrupted: type[BaseException] | None, *_: object) -> None:
        """Finish the outputs. After a KeyboardInterrupt none is waited for long."""
        couriers = self._outputs + self._monitors
        for courier in couriers:
            courier.channel.close()
        deadline = time.monotonic() + _PATIENCE_S
        for courier in couriers:
            courier.finish(deadline, hurry=interrupted is KeyboardInterrupt)
        for courier in couriers:
            courier.check()


class DeliveryThread:
    def __init__(self, output: Output, stats: Stats, *, lossy: bool) -> None:
        self.channel: Channel[Packet] = Channel()
        self._output = output
        self._name = output.name
        self._stats = stats
        self._lossy = lossy
        self._error: Exception | None = None
        self._writing_since: float | None = None
        self._thread = threading.Thread(target=self._work, name="output", daemon=True)
        self._thread.start()

    def send(self, packet: Packet) -> None:
        if not self.channel.put(packet, room_for(packet, _BACKLOG), wait=not self._lossy):
            self.check()
            self._stats.dropped(self._name)

    def check(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def finish(self, deadline: float, *, hurry: bool) -> None:
        self._thread.join(deadline - time.monotonic() if self._lossy or hurry else None)
        if lost := self.channel.close(discard=True):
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
                self._output.write(packet)
            except Exception as error:
                self._fail(error)
            self._writing_since = None
            self._stats.timed(self._name, time.monotonic() - started)
        try:
            self._output.close()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.strerror and not error.filename:
            error.filename = self._name
        reader_left = isinstance(error, BrokenPipeError) and self._name == "stdout"
        if self._lossy and not reader_left:
            self._stats.failed(self._name)
            _log.warning("cannot write to %s: %s", self._name, describe(error))
        else:
            self._error = self._error or error
            self.channel.close(discard=True)


def _skeletons_only(packet: Packet) -> Packet:
    """Built up from what may leave, so that a field added to Packet is private by default."""
    return Packet(
        packet.source,
        packet.index,
        packet.t_us,
        packet.width,
        packet.height,
        still=packet.still,
        first=packet.first,
        captured_ns=packet.captured_ns,
        settings=packet.settings,
        active=packet.active,
        people=[
            dataclasses.replace(person, extras=_without(person.extras, "keypoints_m"))
            for person in packet.people
        ],
        extras=_without(packet.extras, "features"),
    )


def _without(extras: dict[str, object], private_key: str) -> dict[str, object]:
    return {key: value for key, value in extras.items() if key != private_key}
