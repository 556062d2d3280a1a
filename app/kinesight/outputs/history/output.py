"""Takes every published event, by its declaration, to the history and the clips."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinesight.core.dates import unix_us
from kinesight.core.fields import EventList
from kinesight.core.files import check_output, readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source
from kinesight.core.record import encode_json
from kinesight.history import History
from kinesight.history.writer import (
    Change,
    ClockSet,
    HistoryWriter,
    NewEvent,
    NewShapes,
    Progress,
    RunStart,
    SeriesKey,
)
from kinesight.outputs.history.clock import ClockWatch, FileClock, clock_is_unset
from kinesight.outputs.history.journal import DayCounts, Journal
from kinesight.outputs.history.origins import Origins
from kinesight.outputs.history.spans import OpenSpans
from kinesight.settings import Settings, SettingsError, Shapes
from kinesight.settings.shapes import Corners, renames

if TYPE_CHECKING:
    from kinesight.outputs.history.clips import ClipRecorder, Link

_PROGRESS_EVERY_US = 60_000_000
"""While a visit is open, it is noted this often that the person is still there."""

Unsaved = dict[tuple[Path, str], list[Change]]
"""By the history's file and the camera's name."""


class HistoryOutput(Output):
    """Its threads do the writing. Their failures are raised by the next call.

    It takes over the open visits of the output that it comes `after`, if that expected so.
    Through `unsaved` it takes over the events that the disk refused, and passes them on.
    """

    keeps_events = True

    def __init__(
        self,
        settings: Settings,
        sources: Sequence[Source],
        after: HistoryOutput | None = None,
        unsaved: Unsaved | None = None,
        *,
        is_service: bool = False,
    ) -> None:
        self._settings = settings
        source = sources[0]
        self._origins = Origins(settings, sources, is_service=is_service)
        self._file_clock = FileClock(self._origins.length_us)
        self._clock_watch = ClockWatch() if source.live and clock_is_unset() else None
        self._seen_settings: Settings | None = None
        self._shapes: dict[str, Mapping[str, Corners]] = {}
        self._spans: OpenSpans | None = None
        self._progress_us = 0
        self._has_successor = False
        if after and after._has_successor and after._shares_history(settings):
            self._spans, self._shapes = after._spans, after._shapes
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
            if settings.clip_dir:
                self._check_linkable(settings.clip_dir)
        provisional = self._clock_watch is not None
        if settings.clip_dir:
            from kinesight.outputs.history.clips import ClipRecorder

            self._clips = ClipRecorder(
                settings.clip_dir,
                settings,
                self._note,
                live=source.live,
                provisional=provisional,
            )
        if path:
            writer = HistoryWriter(path, settings.camera_name, provisional=provisional)
            left = [] if unsaved is None else unsaved.setdefault((path, settings.camera_name), [])
            expire = self._clips.expire if self._clips else None
            self._journal = Journal(writer, settings.history_days, left, self._note, expire)

    @property
    def today(self) -> DayCounts | None:
        """This camera's totals for the day of its last packet, once they are known."""
        return self._journal.today if self._journal else None

    def write(self, packet: Packet) -> None:
        is_dated = self._origins.kind(packet) != "undated"
        moment = packet.time if packet.time and is_dated else self._file_clock(packet)
        events = list(packet.published_events())
        links: list[Link | None] = [None] * len(events)
        clock_changes = self._follow_clock(packet, moment)
        if self._clips:
            try:
                links = self._clips.take(packet, moment, events)
            except Exception as error:  # The history must have the events all the same.
                self._note(error)
        if self._journal:
            self._keep(self._journal, packet, unix_us(moment), clock_changes, links)
        if self._clips:
            self._clips.wait_for_room()
        self._raise_noted()

    def expect_successor(self, settings: Settings) -> None:
        """Leave the visits open at the close, if an output with these settings can go on."""
        self._has_successor = self._shares_history(settings)

    def close(self) -> None:
        if self._journal:
            self._end_run(self._journal, is_final=not self._has_successor)
            self._journal.close()
        self.committed.set()
        if self._clips:
            self._clips.close()
        self._raise_noted()

    def _shares_history(self, settings: Settings) -> bool:
        own = self._settings
        return (own.history_file, own.camera_name) == (settings.history_file, settings.camera_name)

    def _keep(
        self,
        journal: Journal,
        packet: Packet,
        time_us: int,
        changes: list[Change],
        links: Sequence[Link | None],
    ) -> None:
        if self._spans is None or self._spans.are_cut_by(packet):
            self._end_run(journal, is_final=True)
            kind, source = self._origins.kind(packet), self._origins.identity(packet)
            self._spans = OpenSpans(packet, time_us, kind, source, self._settings)
            changes.append(RunStart(kind == "live", self._origins.is_camera(packet)))
        spans = self._spans
        spans.see(packet, time_us)
        changes += self._shape_changes(packet, spans)
        for (of, event), link in zip(packet.published_events(), links, strict=True):
            try:
                if not spans.lacks_beginning(of, event):
                    new = self._new_event(time_us, of, event, link)
                    changes.append(new._replace(run=spans.run, age_ms=spans.follow(of, event)))
            except (LookupError, TypeError) as error:
                self._note(ValueError(f"cannot keep {event!r} from {of.name}: {error!r}"))
        is_due = spans.any_open and abs(time_us - self._progress_us) >= _PROGRESS_EVERY_US
        if is_due or (changes and spans.has_events):
            changes.append(self._progress(spans))
        journal.prunes = self._origins.is_camera(packet)  # A file only adds to a history.
        journal.add(changes, time_us)

    def _progress(self, spans: OpenSpans, *, is_final: bool = False) -> Progress:
        self._progress_us = spans.time_us
        endings = [
            self._new_event(time_us, of, event, None)._replace(run=spans.run, age_ms=age_ms)
            for time_us, of, event, age_ms in spans.endings()
        ]
        about = spans.run, spans.source, spans.kind, spans.first_us
        return Progress(spans.time_us, *about, endings, is_final, spans.watched)

    def _end_run(self, journal: Journal, *, is_final: bool) -> None:
        # A replay that saw nothing still replaces an earlier one.
        if self._spans and (self._spans.has_events or self._spans.kind != "live"):
            journal.add([self._progress(self._spans, is_final=is_final)], self._spans.time_us)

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
        if self._spans:
            self._spans.redate(step_us)
        return [ClockSet(step_us)]

    def _shape_changes(self, packet: Packet, spans: OpenSpans) -> Iterator[Change]:
        """A table's places are the shapes of the setting that has its name, if there is one."""
        settings = packet.settings or self._settings
        if settings is self._seen_settings:
            return
        self._seen_settings = settings
        tables = {each.table.name for each in packet.fields.event_lists if each.table}
        for name in sorted(tables.intersection(Settings.marked(Shapes))):
            if (shapes := getattr(settings, name)) != self._shapes.get(name):
                spans.rename(name, renames(self._shapes.get(name, {}), shapes))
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

    def _check_linkable(self, folder: Path) -> None:
        if (link := self._relative(folder)) != readable_name(Path(link)):
            raise SettingsError(
                f"the history cannot link to clips in {readable_name(folder.resolve())}, since "
                "that path is not UTF-8: choose another clip_dir"
            )

    def _relative(self, path: Path) -> str:
        """As seen from the history, so that the two can be copied elsewhere together."""
        assert self._settings.history
        return os.path.relpath(path.resolve(), self._settings.history.resolve().parent)
