"""Which events get a clip, and when each clip begins and ends."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kinesight.core.dates import unix_us
from kinesight.core.fields import EventList
from kinesight.core.files import check_output
from kinesight.core.packet import Packet
from kinesight.core.reserve import Reserve
from kinesight.history.clip_folder import ClipFolder
from kinesight.outputs.history.clip_files import ClipFiles
from kinesight.outputs.history.shots import PreRoll, Shot
from kinesight.settings import Settings

LONGEST_CLIP_S = 60
"""Further events prolong a clip up to this, and then begin another."""
_BACKLOG = 64
_MAX_PROVISIONAL = 10_000
_STALL_S = 3.0
"""When a camera has sent nothing for this long, its clips are finished."""

Job = Callable[[], None]


class Link(NamedTuple):
    clip: Path
    thumbnail: Path
    offset_s: float


@dataclass
class _Clip:
    stem: str
    urgent: bool
    start_us: int
    end_us: int
    thumbnails: int = 0
    was_cut: bool = False
    """Its file ended early, as on a full disk, so later events need another."""


class ClipRecorder:
    """Events that come close together share a clip, but urgent ones share only with each other.

    Clips are encoded on a thread of their own, whose failures go to `on_error`.
    """

    def __init__(
        self,
        path: Path,
        settings: Settings,
        on_error: Callable[[Exception], None],
        *,
        live: bool,
        provisional: bool,
    ) -> None:
        check_output(path / "clip.mp4")
        self._choices = settings.clip_choices
        self._folder = ClipFolder(path, settings.camera_name, int(settings.clip_max_gb * 1e9))
        self._files = ClipFiles(self._folder)
        self._pre_roll = PreRoll(settings.clip_before_s, settings.clip_side_px, settings.clip_fps)
        self._after_us = round(settings.clip_after_s * 1e6)
        self._skeletons = settings.privacy
        self._on_error = on_error
        self._live = live
        self._reserve = Reserve(path, settings.reserve_gb)
        self._lock = threading.Lock()
        self._open: list[_Clip] = []
        self._last_packet_at = time.monotonic()
        self._last_us = 0
        self._provisional = deque[tuple[str, int]](maxlen=_MAX_PROVISIONAL if provisional else 0)
        """The stem and time of each clip that was begun before the clock was set."""
        self._jobs: queue.Queue[Job | None] = queue.Queue()
        self._jobs.put(self._folder.recover)
        self._progress = threading.Event()
        self._thread = threading.Thread(target=self._work, name="clips", daemon=True)
        self._thread.start()

    def take(
        self, packet: Packet, moment: datetime, events: Sequence[tuple[EventList, dict[str, Any]]]
    ) -> list[Link | None]:
        """Return the link of each of the packet's events. The files follow."""
        chosen = [self._is_chosen(*each) for each in events]
        if self._live and any(chosen):
            self._reserve.check()
        with self._lock:
            self._last_packet_at = time.monotonic()
            restarts = bool(packet.reset and packet.reset.restarts) or packet.t_us < self._last_us
            self._last_us = packet.t_us
            if restarts:
                self._pre_roll.clear()
            self._finish([clip for clip in self._open if restarts or packet.t_us > clip.end_us])
            if not (any(chosen) or self._pre_roll.is_due(packet.t_us)):
                return [None] * len(events)
            shot = self._pre_roll.add(packet)
            for clip in self._open:
                self._jobs.put(partial(self._add, clip, [shot]))
            links: dict[bool, Link] = {}
            for (of, event), is_chosen in zip(events, chosen, strict=True):
                if is_chosen and of.urgent not in links:
                    words = [of.place(event) or of.title, str(event["event"])]
                    links[of.urgent] = self._link(shot, moment, words, urgent=of.urgent)
        pairs = zip(events, chosen, strict=True)
        return [links[of.urgent] if is_chosen else None for (of, _), is_chosen in pairs]

    def expire(self, kept_from_us: Mapping[str, int]) -> None:
        """Delete what each camera wrote before its given time. Any thread may call this."""
        self._jobs.put(partial(self._files.expire, kept_from_us))

    def clock_set(self, step_us: int) -> None:
        """Move the clips so far to their true times, or they would seem old enough to delete."""
        clips, self._provisional = self._provisional, deque(maxlen=0)
        if step_us:
            written_us = {stem: time_us + step_us for stem, time_us in clips}
            self._jobs.put(partial(self._folder.redate, written_us))

    def wait_for_room(self) -> None:
        """Hold the caller back while the encoder lags, which bounds the memory."""
        while self._jobs.qsize() > _BACKLOG:
            self._progress.wait()
            self._progress.clear()

    def close(self) -> None:
        with self._lock:
            self._finish(self._open)
        self._jobs.put(None)
        self._thread.join()

    def _is_chosen(self, of: EventList, event: dict[str, Any]) -> bool:
        return not self._choices or any(
            (place.casefold(), name.casefold()) in self._choices
            for place in ("", of.place(event) or "")
            for name in (of.title, str(event["event"]))
        )

    def _link(self, shot: Shot, moment: datetime, words: list[str], *, urgent: bool) -> Link:
        t_us = shot.packet.t_us
        clip = next((clip for clip in reversed(self._open) if clip.urgent == urgent), None)
        earlier: list[Shot] = []
        if clip is None or clip.was_cut or t_us - clip.start_us > LONGEST_CLIP_S * 1e6:
            earlier = list(self._pre_roll.shots)
            stem = self._folder.new_stem(moment, words, urgent=urgent, skeletons=self._skeletons)
            self._open.append(clip := _Clip(stem, urgent, earlier[0].packet.t_us, t_us))
            self._provisional.append((stem, unix_us(moment)))
            self._jobs.put(partial(self._files.begin, stem))
        clip.end_us = t_us + self._after_us
        clip.thumbnails += 1
        thumbnail = self._folder.thumbnail(clip.stem, clip.thumbnails)
        self._jobs.put(partial(self._files.save_thumbnail, thumbnail, shot))
        self._jobs.put(partial(self._add, clip, earlier))
        return Link(
            self._folder.video(clip.stem), thumbnail, round((t_us - clip.start_us) / 1e6, 3)
        )

    def _add(self, clip: _Clip, shots: list[Shot]) -> None:
        try:
            self._files.add(clip.stem, shots)
        finally:
            clip.was_cut = not self._files.is_open(clip.stem)

    def _finish(self, clips: list[_Clip]) -> None:
        for clip in clips:
            self._jobs.put(partial(self._files.finish, clip.stem))
        self._open = [clip for clip in self._open if clip not in clips]

    def _work(self) -> None:
        while job := self._next_job():
            try:
                job()
            except Exception as error:
                if isinstance(error, OSError):  # One message for all the clips that a disk refuses.
                    error.filename = str(self._folder.path)
                self._on_error(error)
            self._progress.set()

    def _next_job(self) -> Job | None:
        try:
            return self._jobs.get(timeout=_STALL_S if self._live else None)
        except queue.Empty:
            return self._finish_if_stalled

    def _finish_if_stalled(self) -> None:
        with self._lock:
            if time.monotonic() - self._last_packet_at >= _STALL_S:
                self._finish(self._open)
