"""What has begun and not yet ended, such as visits, so that the history can end it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kinesight.core.fields import EventList
from kinesight.core.packet import Packet

Event = dict[str, Any]


@dataclass(slots=True)
class _Span:
    of: EventList
    beginning: Event
    began_us: int
    seen_us: int


class OpenSpans:
    """Follows the events of every list that declares a `span`."""

    def __init__(self) -> None:
        self.time_us = 0
        """The date of the last packet."""
        self._t_us = 0
        self._open: dict[tuple[str, str | None, object], _Span] = {}

    def are_cut_by(self, packet: Packet) -> bool:
        return bool(packet.reset and packet.reset.restarts) or packet.t_us < self._t_us

    def follow(
        self, packet: Packet, time_us: int, events: Iterable[tuple[EventList, Event]]
    ) -> None:
        self.time_us, self._t_us = time_us, packet.t_us
        for of, event in events:
            if of.span:
                key = of.name, of.place(event), event.get("id")
                if event["event"] == of.span[0]:
                    self._open[key] = _Span(of, event, packet.t_us, packet.t_us)
                elif event["event"] == of.span[1]:
                    self._open.pop(key, None)
        if self._open:
            in_view = {person.id for person in packet.people}
            for (_, _, id_), span in self._open.items():
                if id_ in in_view or span.of.only_for != "people":
                    span.seen_us = packet.t_us

    def rename(self, table: str, new_names: Mapping[str, str]) -> None:
        before, self._open = self._open, {}
        for (name, place, id_), span in before.items():
            if span.of.table and span.of.table.name == table and place and place in new_names:
                span.beginning = {**span.beginning, span.of.table.row: new_names[place]}
            self._open[name, span.of.place(span.beginning), id_] = span

    def end(self) -> list[tuple[int, EventList, Event]]:
        """The event that ends each, with the date at which it was last seen."""
        endings = []
        for span in self._open.values():
            assert span.of.span
            _, kind, length = span.of.span
            length_s = span.beginning.get(length, 0) + (span.seen_us - span.began_us) / 1e6
            event = {**span.beginning, "event": kind, length: round(length_s, 3)}
            endings.append((self.time_us - (self._t_us - span.seen_us), span.of, event))
        self._open.clear()
        return endings
