"""`--event-model`: the user's own network on each window of events."""

from __future__ import annotations

from kinesight.core.fields import Field
from kinesight.core.packet import EVENT_CAMERA_PATIENCE_US, Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.stats import Stats
from kinesight.settings import Settings

# None is safe under privacy, since a network can give back the picture that it was shown.
_OUTPUTS = Field("network", column=False, mirror=None)
_TOP = (
    Field("network_class", publish=True, description="Place of the network's highest output"),
    Field("network_score", publish=True, description="The network's highest output"),
)


class EventNetworkStage(Stage):
    name = "event network"

    def __init__(self, settings: Settings, stats: Stats) -> None:
        from kinesight.events.network import EventNetwork

        assert settings.event_model is not None
        self._network = network = EventNetwork(settings.event_model, settings)
        self._window_us = round(1000 * settings.window_ms)
        stats.drivers["event network"] = network.runtime
        self._is_classifier = [len(each.shape) for each in network.outputs] == [2]
        self.fields = (_OUTPUTS, *_TOP) if self._is_classifier else (_OUTPUTS,)
        self.reset(Reset.NEW_SOURCE)

    def reset(self, reason: Reset) -> None:
        self._network.forget()
        self._end_us: int | None = None
        self._first_us: int | None = None

    def __call__(self, packet: Packet) -> None:
        from kinesight.events.windows import shifted

        if packet.events is None:
            self._miss_events(packet)
            return
        events, start_us = packet.events, packet.events_start_us
        if packet.frame is None and packet.captured_ns is not None:
            # A live run that falls behind joins windows, but the network knows one length.
            start_us = max(start_us, packet.t_us - self._window_us)
            events = (
                events if start_us == packet.events_start_us else events[events["t"] >= start_us]
            )
        if self._end_us is not None and start_us > self._end_us:
            self._network.skip(start_us - self._end_us)
        self._end_us = packet.t_us
        size = packet.events_size or (packet.width, packet.height)
        outputs = self._network(shifted(events, -start_us), max(packet.t_us - start_us, 1), size)
        packet.extras["network"] = outputs
        if self._is_classifier:
            (scores,) = outputs.values()
            packet.extras["network_class"] = int(scores.argmax())
            packet.extras["network_score"] = float(scores.max())

    def _miss_events(self, packet: Packet) -> None:
        self._first_us = packet.t_us if self._first_us is None else self._first_us
        may_come = packet.captured_ns is not None
        if self._end_us is None and not (
            may_come and packet.t_us - self._first_us < EVENT_CAMERA_PATIENCE_US
        ):
            raise ValueError(
                f"event_model needs events, and {packet.source} has none: add an event source, "
                "or --simulate-events"
            )
