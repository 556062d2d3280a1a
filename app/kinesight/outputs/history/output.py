"""Takes every published event, by its declaration, to the history and the clips."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinesight.core.dates import unix_us
from kinesight.core.fields import EventList, Fields
from kinesight.core.files import check_output
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source
from kinesight.core.record import encode_json
from kinesight.history import History
from kinesight.history.writer import Change, ClockSet, HistoryWriter, NewEvent, NewShapes, SeriesKey
from kinesight.outputs.history.clock import ClockWatch, FileClock, clock_is_unset
from kinesight.outputs.history.journal import DayCounts, Journal
from kinesight.outputs.history.spans import OpenSpans
from kinesight.settings import Settings, Shapes
from kinesight.settings.shapes import Corners, renames

if TYPE_CHECKING:
    from kinesight.outputs.history.clips import ClipRecorder, Link


class HistoryOutput(Output):
    """Its threads do the writing. Their failures are raised by the next call."""

    keeps_events = True

    def __init__(self, settings: Settings, fields: Fields, source: Source) -> None:
        self._settings = settings
        self._live = source.live
        self._file_clock = FileClock()
        self._clock_watch = ClockWatch() if source.live and clock_is_unset() else None
        self._seen_settings: Settings | None = None
        self._shapes: dict[str, Mapping[str, Corners]] = {}
        self._spans = OpenSpans()
        self._error: Exception | None = None
        self._journal: Journal | None = None
        self._clips: ClipRecorder | None = None
        self.committed = threading.Event()
        """Set when the run has ended, and `today` is final."""
        path = settings.history_file
        self.name = "history" if path else "clips"
        if path:
            check_output(path, source.paths)
            if path.exists() and not source.live:  # A camera goes on raising alerts without it.
                History(path)
        provisional = self._clock_watch is not None
        if settings.clip_dir:
            from kinesight.outputs.history.clips import ClipRecorder

            self._clips = ClipRecorder(
                settings.clip_dir,
                settings,
                fields,
                self._note,
                live=source.live,
                provisional=provisional,
            )
        if path:
            writer = HistoryWriter(path, settings.camera_name, provisional=provisional)
            self._journal = Journal(writer, self._note, self._clips.expire if self._clips else None)

    @property
    def today(self) -> DayCounts | None:
        """This camera's totals for the day of its last packet, once they are known."""
        return self._journal.today if self._journal else None

    def write(self, packet: Packet) -> None:
        moment = self._file_clock(packet)
        events = list(packet.published_events())
        links: list[Link | None] = [None] * len(events)
        clock_changes = self._follow_clock(packet, moment)
        if self._clips:
            try:
                links = self._clips.take(packet, moment, events)
            except Exception as error:  # The history must have the events all the same.
                self._note(error)
        if self._journal:
            if self._spans.are_cut_by(packet):
                self._end_spans(self._journal)
            changes = [*clock_changes, *self._shape_changes(packet)]
            time_us = unix_us(moment)
            kept = []
            for (of, event), link in zip(events, links, strict=True):
                try:
                    changes.append(self._new_event(time_us, of, event, link))
                    kept.append((of, event))
                except (LookupError, TypeError) as error:
                    self._note(ValueError(f"cannot keep {event!r} from {of.name}: {error!r}"))
            self._spans.follow(packet, time_us, kept)
            if self._live or packet.captured_ns is not None:  # A file only adds to a history.
                self._journal.keep_days = self._settings.history_days
            self._journal.add(changes, time_us)
        if self._clips:
            self._clips.wait_for_room()
        self._raise_noted()

    def close(self) -> None:
        if self._journal:
            self._end_spans(self._journal)
            self._journal.close()
        self.committed.set()
        if self._clips:
            self._clips.close()
        self._raise_noted()

    def _end_spans(self, journal: Journal) -> None:
        if endings := [self._new_event(*ending, None) for ending in self._spans.end()]:
            journal.add(endings, self._spans.time_us)

    def _note(self, error: Exception) -> None:
        self._error = error

    def _raise_noted(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _follow_clock(self, packet: Packet, moment: datetime) -> list[Change]:
        step_us = self._clock_watch.step_us(moment, packet.t_us) if self._clock_watch else None
        if step_us is None:
            return []
        self._clock_watch = None
        if self._clips:
            self._clips.clock_set(step_us)
        return [ClockSet(step_us)]

    def _shape_changes(self, packet: Packet) -> Iterator[Change]:
        """A table's places are the shapes of the setting that has its name, if there is one."""
        settings = packet.settings or self._settings
        if settings is self._seen_settings:
            return
        self._seen_settings = settings
        tables = {each.table.name for each in packet.fields.event_lists if each.table}
        for name in sorted(tables.intersection(Settings.marked(Shapes))):
            if (shapes := getattr(settings, name)) != self._shapes.get(name):
                self._spans.rename(name, renames(self._shapes.get(name, {}), shapes))
                self._shapes[name] = shapes
                yield NewShapes(name, shapes)

    def _new_event(
        self, time_us: int, of: EventList, event: dict[str, Any], link: Link | None
    ) -> NewEvent:
        table = of.table.name if of.table else None
        series = SeriesKey(of.title, of.place(event), str(event["event"]), of.urgent, table)
        id_ = event.get("id")
        person = int(id_) if isinstance(id_, Integral) and abs(int(id_)) < 2**63 else None
        named = {"event", of.table and of.table.row, "id" if person == id_ else None}
        details = {key: value for key, value in event.items() if key not in named}
        stored = NewEvent(
            time_us, series, person, encode_json(details).decode() if details else None
        )
        if link is None:
            return stored
        clip, thumbnail = self._relative(link.clip), self._relative(link.thumbnail)
        return stored._replace(clip=clip, thumbnail=thumbnail, clip_offset_s=link.offset_s)

    def _relative(self, path: Path) -> str:
        """As seen from the history, so that the two can be copied elsewhere together."""
        assert self._settings.history
        return os.path.relpath(path.resolve(), self._settings.history.resolve().parent)
