"""The output for each file that `out` names. Each is imported only when it is used."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kinesight.core.files import alternative_names, check_output
from kinesight.core.parts import Output, Source
from kinesight.outputs.endless import EndlessOutput
from kinesight.outputs.lines import JsonlOutput, StandardOutput
from kinesight.settings import Settings, SettingsError
from kinesight.settings.output import refuse_if_private

_TEXT = (".jsonl", ".csv", ".mot")
_PICTURES = (".jpg", ".jpeg", ".png")
_EVENTS = (".dat", ".npy", ".h5", ".hdf5", ".events.csv")
_SUFFIXES = (*_TEXT, ".json", ".mp4", *_PICTURES, ".ply", ".mcap", *_EVENTS)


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
