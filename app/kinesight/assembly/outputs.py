"""Which outputs the settings ask for. Each is imported only when it is used."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from kinesight.assembly.sharing import Shared
from kinesight.core.files import alternative_names, check_output
from kinesight.core.parts import Output, Source
from kinesight.core.run import Run
from kinesight.core.traits import Trait
from kinesight.outputs.endless import EndlessOutput
from kinesight.outputs.lines import JsonlOutput, StandardOutput
from kinesight.outputs.mqtt_names import YieldingOutput
from kinesight.settings import Settings, SettingsError
from kinesight.settings.history import HistorySettings
from kinesight.settings.mqtt import MqttSettings
from kinesight.settings.output import OutputSettings, refuse_if_private
from kinesight.settings.recording import RecordingSettings

if TYPE_CHECKING:
    from kinesight.outputs.history.output import HistoryOutput

_TEXT = (".jsonl", ".csv", ".mot")
_PICTURES = (".jpg", ".jpeg", ".png")
_EVENTS = (".dat", ".npy", ".h5", ".hdf5", ".events.csv")
_SUFFIXES = (*_TEXT, ".json", ".mp4", *_PICTURES, ".ply", ".mcap", *_EVENTS)
_HISTORY_KEYS = {*HistorySettings.model_fields, "reserve_gb", "privacy"} - {"filmed_at"}
_READ_BY = {
    "files": {*OutputSettings.model_fields, "record_frames", "record_quality"},
    "recording": {*RecordingSettings.model_fields, "reserve_gb", "privacy"},
    "history": _HISTORY_KEYS,
    "mqtt": {*MqttSettings.model_fields, *_HISTORY_KEYS},  # It has today's totals from there.
    "page": {"view", "privacy", "history", "history_days"},
}
"""The settings that each kind of output takes when it is opened."""
OUTPUT_KEYS = frozenset().union(*_READ_BY.values())
"""No source or stage reads these."""


def file_outputs(settings: Settings, sources: Sequence[Source]) -> list[Output]:
    """The outputs of `out`, checked but with no file touched."""
    inputs = [path for source in sources for path in source.paths]
    inputs += filter(
        None, [settings.extrinsics, settings.model, settings.classify, settings.segment]
    )
    inputs += filter(None, [settings.event_model])
    if folder := settings.record_dir and settings.record_dir.resolve():
        for path in inputs:
            if path.match("kinesight-*.mcap") and path.resolve().parent == folder:
                raise ValueError(f"{path} is an input, and record_dir could delete it to make room")
    paths = (Path(name).expanduser() for name in settings.out if name != "-")
    distinct = {path.resolve(): path for path in paths}.values()
    outputs = [_managed_output(path, settings, sources, inputs) for path in distinct]
    return [*outputs, StandardOutput()] if "-" in settings.out else outputs


def made_private(settings: Settings) -> Settings:
    """With `privacy` on, and without the files that it forbids."""
    out = [name for name in settings.out if not name.lower().endswith((*_EVENTS, ".ply"))]
    return Settings.of(settings, privacy=True, out=out)


class RunOutputs:
    """The caller's outputs, and those of the settings, of which each kind can be opened anew."""

    def __init__(
        self, files: Sequence[Output], given: Sequence[Output], shared: Shared | None
    ) -> None:
        self._first_files: Sequence[Output] | None = files
        self._given = given
        self._shared = shared
        self._open: dict[str, tuple[Settings, Sequence[Output]]] = {}
        self._history: HistoryOutput | None = None

    def open(self, run: Run, settings: Settings) -> list[Output]:
        opened = {}
        with ExitStack() as undo:  # A port may be taken, or a folder locked.
            for kind in (kind for kind in _READ_BY if kind not in self._open):
                outputs = getattr(self, f"_open_{kind}")(run, settings)
                opened[kind] = [undo.enter_context(closing(each)) for each in outputs]
            undo.pop_all()
        self._open |= {kind: (settings, outputs) for kind, outputs in opened.items()}
        given, self._given = self._given, ()
        return [*opened.pop("files", ()), *given, *chain.from_iterable(opened.values())]

    def retire(self, settings: Settings) -> list[Output]:
        retired: list[Output] = []
        for kind, (before, outputs) in list(self._open.items()):
            if any(getattr(before, key) != getattr(settings, key) for key in _READ_BY[kind]):
                del self._open[kind]
                retired += outputs
        if self._history in retired:
            self._history.expect_successor(settings)
        return retired

    def _open_files(self, run: Run, settings: Settings) -> Sequence[Output]:
        files, self._first_files = self._first_files, None
        return file_outputs(settings, run.sources) if files is None else files

    def _open_recording(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.record_dir:
            return []
        from kinesight.recording import SegmentOutput

        return [SegmentOutput(settings)]

    def _open_history(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.keeps_events:
            self._history = None
            return []
        from kinesight.outputs.history.output import HistoryOutput

        self._history = HistoryOutput(settings, run.fields, run.source, after=self._history)
        return [self._history]

    def _open_mqtt(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.mqtt:
            return []
        from kinesight.outputs.mqtt import MqttOutput

        # Announced before the first result, which for an event camera must not speak of people.
        fields = run.fields.variant(motion_only=Trait.FRAMES not in run.source.traits)
        make = partial(MqttOutput, stats=run.stats, fields=fields, history=self._history)
        if not self._shared:
            return [YieldingOutput(settings, make, live=run.source.live)]
        self._shared.mqtt_names.take(settings)
        return [make(settings, is_service=True)]

    def _open_page(self, run: Run, settings: Settings) -> list[Output]:
        if not settings.view:
            return []
        if self._shared:
            return [self._shared.open_page(run)]
        from kinesight.web import ViewOutput

        return [ViewOutput(run)]


def _managed_output(
    path: Path, settings: Settings, sources: Sequence[Source], inputs: Sequence[Path]
) -> Output:
    make = partial(_file_output, path, settings, sources, inputs)
    # A camera's picture or cloud is replaced by the next one, so it does not grow.
    if sources[0].live and path.suffix.lower() not in (*_PICTURES, ".ply"):
        return EndlessOutput(path, make, settings)
    return make()


def _file_output(
    path: Path, settings: Settings, sources: Sequence[Source], inputs: Sequence[Path]
) -> Output:
    suffix = ".events.csv" if path.name.lower().endswith(".events.csv") else path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise SettingsError(f"cannot write {path}: end its name in {', '.join(_SUFFIXES)}")
    check_output(path, inputs)
    live = any(source.live for source in sources)
    if settings.append and suffix not in _TEXT and not (live and suffix in _PICTURES):
        path = next(filter(_is_free, alternative_names(path)))

    if suffix == ".jsonl":
        return JsonlOutput(path, append=settings.append)
    if suffix == ".json":
        from kinesight.outputs.coco import CocoOutput

        if len(sources) > 1:
            raise SettingsError(f"{path} can hold the results of one video or one set of images")
        return CocoOutput(path)
    if suffix in _TEXT:
        from kinesight.outputs.table import CsvOutput, MotOutput

        if suffix == ".mot" and len(sources) > 1:
            raise SettingsError(f"{path} can hold the tracks of one source only")
        return (CsvOutput if suffix == ".csv" else MotOutput)(path, append=settings.append)
    if suffix == ".mp4":
        from kinesight.outputs.video import VideoOutput

        return VideoOutput(path, live=live, speed=settings.speed)
    if suffix in _PICTURES:
        from kinesight.outputs.pictures import PictureOutput

        single = live or [source.count for source in sources] == [1]
        return PictureOutput(path, numbered=not single, inputs=inputs)
    if suffix in _EVENTS:
        from kinesight.outputs.events import EventOutput

        refuse_if_private(settings, f"{path} would hold events")
        if len(sources) > 1:
            raise SettingsError(f"{path} can hold the events of one source only")
        return EventOutput(path)
    if suffix == ".ply":
        from kinesight.outputs.ply import PlyOutput

        refuse_if_private(settings, f"{path} would hold depth")
        return PlyOutput(path, live=live)
    from kinesight.recording import RecordingOutput

    return RecordingOutput(path, settings)


def _is_free(path: Path) -> bool:
    """No series of pictures has the name, and no file but the empty one that logrotate leaves."""
    holds_something = path.exists() and not (path.is_file() and path.stat().st_size == 0)
    return not (holds_something or path.with_stem(f"{path.stem}_000000").exists())
