"""A run as the history knows it: what has begun and not yet ended, such as visits."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kinesight.core.fields import EventList
from kinesight.core.packet import Packet
from kinesight.history.runs import Kind
from kinesight.settings import Settings

Event = dict[str, Any]


@dataclass(slots=True)
class _Span:
    of: EventList
    beginning: Event
    began_us: int
    seen_us: int
    date_us: int
    """Of the beginning. The other two are on the packets' clock."""


class OpenSpans:
    """Follows the events of every list that declares a `span`, through one pass over a source."""

    def __init__(
        self, first: Packet, time_us: int, kind: Kind, source: str, settings: Settings
    ) -> None:
        self.run = secrets.randbits(47)
        self.source = source
        self.kind = kind
        self.first_us = self.time_us = time_us
        """The dates of the first packet and of the last."""
        self.watched = [
            (of.title, place)
            for of in first.fields.event_lists
            if _looks_for(of, first, settings)
            for place in (of.table.rows(first) if of.table else [None])
        ]
        self.has_events = False
        self._t_us = first.t_us
        self._open: dict[tuple[str, str | None, object], _Span] = {}

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    def are_cut_by(self, packet: Packet) -> bool:
        return bool(packet.reset and packet.reset.restarts) or packet.t_us < self._t_us

    def see(self, packet: Packet, time_us: int) -> None:
        self.time_us, self._t_us = time_us, packet.t_us
        if self._open:
            in_view = {person.id for person in packet.people}
            for (_, _, id_), span in self._open.items():
                if id_ in in_view or span.of.only_for != "people":
                    span.seen_us = packet.t_us

    def lacks_beginning(self, of: EventList, event: Event) -> bool:
        """Whether it ends something that began before the history did."""
        return bool(of.span and event["event"] == of.span[1] and _key(of, event) not in self._open)

    def follow(self, of: EventList, event: Event) -> int | None:
        """Note an event of the last packet. Return the age in ms of the span that it goes on."""
        self.has_events = True
        if not of.span:
            return None
        key, (opening, closing, _) = _key(of, event), of.span
        if event["event"] == opening:
            self._open[key] = _Span(of, event, self._t_us, self._t_us, self.time_us)
            return None
        span = self._open.pop(key) if event["event"] == closing else self._open.get(key)
        return self.time_us // 1000 - span.date_us // 1000 if span else None

    def rename(self, table: str, new_names: Mapping[str, str]) -> None:
        before, self._open = self._open, {}
        for (_, place, _), span in before.items():
            if span.of.table and span.of.table.name == table and place and place in new_names:
                span.beginning = {**span.beginning, span.of.table.row: new_names[place]}
            self._open[_key(span.of, span.beginning)] = span

    def redate(self, step_us: int) -> None:
        self.first_us += step_us
        for span in self._open.values():
            span.date_us += step_us

    def endings(self) -> Iterator[tuple[int, EventList, Event, int]]:
        """The event that would end each, between the date at which it was last seen and its age."""
        for span in self._open.values():
            assert span.of.span
            _, kind, length = span.of.span
            length_s = span.beginning.get(length, 0) + (span.seen_us - span.began_us) / 1e6
            event = {**span.beginning, "event": kind, length: round(length_s, 3)}
            time_us = max(self.time_us - (self._t_us - span.seen_us), span.date_us)
            yield time_us, span.of, event, time_us // 1000 - span.date_us // 1000


def _looks_for(of: EventList, packet: Packet, settings: Settings) -> bool:
    """Being declared is not enough: a recording declares the lists of the run that made it."""
    if of.only_for == "people" and not (settings.poses and settings.track):
        return False
    if of.only_for == "motion" and "movers" not in packet.extras:
        return False
    return of.name in packet.extras


def _key(of: EventList, event: Event) -> tuple[str, str | None, object]:
    return of.name, of.place(event), event.get("id")
