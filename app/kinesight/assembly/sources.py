"""From the names that users give to sources. Each kind is imported only when it is used."""

import errno
import logging
import os
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

from kinesight.core.files import count_by_ending, natural_order, readable_name
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.stats import Stats
from kinesight.core.traits import Trait
from kinesight.settings import Settings, SettingsError
from kinesight.sources.footage import ImageSource, VideoSource
from kinesight.sources.live import is_camera
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES, TEXT_SUFFIXES
from kinesight_drivers.events.contents import (
    holds_only_events,
    is_event_archive,
    is_recording,
    is_ros2_folder,
)
from kinesight_drivers.frames.animation import is_animation
from kinesight_drivers.frames.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from kinesight_drivers.urls import public_name

AnySource: TypeAlias = str | os.PathLike[str] | Source | Iterable[Any]

# In the order in which a folder is searched. Text files there are notes more often than events.
_KINDS = {
    "image": IMAGE_SUFFIXES,
    "depth": {".npz"},
    "video": VIDEO_SUFFIXES,
    "recording": {".mcap"},
    "events": EVENT_SUFFIXES,
}
_STANDARD_INPUT = Path("-")
_NO_MIXING = "cameras and files cannot be mixed in one run"
_log = logging.getLogger(__name__)


def open_sources(given: Sequence[AnySource], settings: Settings, stats: Stats) -> list[Source]:
    """Sources to run one after another. They are all live, or none is."""
    sources: list[Source] = []
    for are_names, group in groupby(given, lambda each: isinstance(each, str | os.PathLike)):
        items: list[Any] = list(group)
        if are_names:
            sources += _open_named(list(map(os.fspath, items)), settings, stats)
        else:
            sources += (_as_source(item, settings) for item in items)
    if not sources:
        raise SettingsError("name a source: a video, an image, a folder, an event file or a camera")
    if len({source.live for source in sources}) > 1:
        raise SettingsError(_NO_MIXING)
    if settings.model and all(map(_has_only_events, sources)):
        raise SettingsError(
            f"model finds people in frames, and {sources[0].name} has only events: to run "
            f"{settings.model} on them, give it as --event-model"
        )
    if settings.realtime or settings.loop:
        from kinesight.sources.live import as_camera

        if len(sources) > 1:
            raise SettingsError("only one source at a time can act as a camera")
        return [as_camera(sources[0], settings, stats)]
    return sources


def _has_only_events(source: Source) -> bool:
    recordings = [path for path in source.paths if is_recording(path)]
    return Trait.FRAMES not in source.traits or (
        bool(recordings) and all(map(holds_only_events, recordings))
    )


def _as_source(given: object, settings: Settings) -> Source:
    if isinstance(given, Source):
        return given
    if not isinstance(given, Iterable):
        hint = ': for a webcam, write "camera" or "/dev/videoN"' if isinstance(given, int) else ""
        raise TypeError(
            f"a source is a name, an iterable of arrays or a Source, not {given!r}{hint}"
        )
    from kinesight.sources.arrays import ArraySource

    return ArraySource(given, settings.fps, settings.camera_rotation)


def _open_named(names: Sequence[str], settings: Settings, stats: Stats) -> list[Source]:
    if any(map(is_camera, names)):
        if not all(map(is_camera, names)):
            raise SettingsError(_NO_MIXING)
        from kinesight.sources.live import open_cameras

        return [open_cameras(names, settings, stats)]

    if settings.segment:
        from kinesight.sources.scans import scan_sources, scans_in

        scans = [scans_in(Path(name).expanduser()) if name else [] for name in names]
        if all(scans):
            return list(scan_sources([path for found in scans for path in found], settings))
    paths = [path for name in names for path in _files(name)]
    event_files = [path for path in paths if _kind(path) == "events"]
    others = [path for path in paths if _kind(path) != "events"]
    sources = list(_open_files(others or event_files, settings))
    if others and event_files:
        from kinesight.sources.events import WithEvents

        if len(sources) > 1 or len(event_files) > 1:
            raise SettingsError("events go beside frames one to one: name one source of each")
        return [WithEvents(sources[0], event_files[0], settings, _likely_sensor(settings))]
    return sources


class _Unreadable(Source):
    """One of several files. It fails in its turn, so that the others still run."""

    traits = ~Trait(0)

    def __init__(self, path: Path, error: Exception) -> None:
        self.name, self.paths = readable_name(path), [path]
        self._error = error

    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        yield from ()
        raise self._error


def _open_files(paths: Sequence[Path], settings: Settings) -> Iterator[Source]:
    def open_file(path: Path) -> Source:
        try:
            return _open_file(path, settings)
        except (OSError, ValueError) as error:
            if len(paths) == 1 or isinstance(error, SettingsError):
                raise
            return _Unreadable(path, error)

    for kind, group in groupby(paths, _kind_by_content):
        if kind == "image":
            yield ImageSource(list(group), settings.fps, settings.camera_rotation)
        elif kind == "depth":
            from kinesight.sources.disparity import DisparitySource

            yield DisparitySource(list(group), settings)
        elif kind == "recording":
            from kinesight.recording.source import join_segments

            yield from join_segments(map(open_file, group))
        else:
            yield from map(open_file, group)


def _open_file(path: Path, settings: Settings) -> Source:
    if _is_pipe(path):
        from kinesight.sources.pipe import PipeSource

        return PipeSource(None if path is _STANDARD_INPUT else path, settings)
    if _is_point_cloud(path):
        raise ValueError(f"{path} is a point cloud: run such files alone, with --segment MODEL")
    if _kind(path) == "events":
        from kinesight.sources.events import EventSource

        return EventSource(path, settings, _likely_sensor(settings))
    if _kind(path) == "recording":
        from kinesight.recording.source import RecordingSource

        return RecordingSource(path)
    return VideoSource(path, settings.threads, settings.camera_rotation, settings.fps)


def _likely_sensor(settings: Settings) -> tuple[int, int] | None:
    if settings.classify is None:
        return None
    from kinesight.stages.classifiers import trained_sensor

    return trained_sensor(settings.classify)


def _kind(path: Path) -> str | None:
    """None for an ending that we do not know; named directly, FFmpeg may still read it."""
    if not _is_pipe(path):  # Looking into a pipe would wait for its writer.
        if is_event_archive(path):
            return "events"
        if path.suffix.lower() == ".mcap" or path.is_dir():
            return "recording" if is_recording(path) else "events"
    return next((kind for kind, ends in _KINDS.items() if path.suffix.lower() in ends), None)


def _kind_by_content(path: Path) -> str | None:
    kind = _kind(path)
    may_move = path.suffix.lower() in (".png", ".webp", ".avif")
    return "video" if _is_pipe(path) or (may_move and is_animation(path)) else kind


def _is_point_cloud(path: Path) -> bool:
    if path.suffix.lower() not in (".bin", ".ply"):
        return False
    from kinesight.sparse.training.cloud_files import is_cloud

    return is_cloud(path)


def _is_pipe(path: Path) -> bool:
    return path is _STANDARD_INPUT or path.is_fifo()


def _files(name: str) -> list[Path]:
    if name == "-":
        return [_STANDARD_INPUT]
    if re.match(r"\w{2,}://", name):
        raise SettingsError(
            f"{public_name(name)}: the only addresses read are rtsp(s):// and http(s)://"
        )
    path = Path(name).expanduser()
    if not (name and path.exists()):  # an empty name would be the current folder
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    if path.is_fifo() and _kind(path) not in (None, "video", "image"):
        raise ValueError(f"{path} is a pipe, and only video is read from one: save it to a file")
    return _folder_contents(path) if path.is_dir() and not is_ros2_folder(path) else [path]


def _folder_contents(folder: Path) -> list[Path]:
    """The files of one kind, in the order in which people count: 2 before 10."""
    files = {path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file()}
    kinds = {path: _kind(path) for path in files if path.suffix.lower() not in TEXT_SUFFIXES}
    for kind in _KINDS:
        if chosen := {path for path in kinds if kinds[path] == kind}:
            if others := files - chosen:
                message = "%s: reading the %s files, and passing over %s"
                _log.info(message, folder, kind, count_by_ending(others))
            return sorted(chosen, key=natural_order)
    only = f", only {count_by_ending(files)}" if files else ""
    raise ValueError(
        f"{folder} holds no images, videos or recordings{only} (subfolders need `batch`)"
    )
