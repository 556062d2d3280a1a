"""Which outputs the settings ask for. Each is imported only when it is used."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kinesight.core.files import check_output
from kinesight.core.packet import Packet
from kinesight.core.parts import Output, Source
from kinesight.core.stats import Stats
from kinesight.outputs.lines import JsonlOutput, StandardOutput
from kinesight.settings import Settings, SettingsError

if TYPE_CHECKING:
    from kinesight_drivers.frames.frame import Pixels

_TEXT = (".jsonl", ".csv", ".mot")
_PICTURES = (".jpg", ".jpeg", ".png")
_SUFFIXES = (*_TEXT, ".mp4", *_PICTURES, ".ply", ".mcap")


def file_outputs(settings: Settings, sources: Sequence[Source]) -> list[Output]:
    """The outputs of `out`, checked but with no file touched."""
    inputs = [path for source in sources for path in source.paths]
    inputs += filter(
        None, [settings.extrinsics, settings.model, settings.classify, settings.segment]
    )
    if folder := settings.record_dir and settings.record_dir.resolve():
        for path in inputs:
            if path.match("kinesight-*.mcap") and path.resolve().parent == folder:
                raise ValueError(f"{path} is an input, and record_dir could delete it to make room")
    paths = (Path(name).expanduser() for name in settings.out if name != "-")
    distinct = {path.resolve(): path for path in paths}.values()
    outputs = [_file_output(path, settings, sources, inputs) for path in distinct]
    return [*outputs, StandardOutput()] if "-" in settings.out else outputs


def service_outputs(settings: Settings, stats: Stats) -> Iterator[Output]:
    """The outputs that hold a folder or a connection from the moment they are made."""
    if settings.record_dir:
        from kinesight.recording import SegmentOutput

        yield SegmentOutput(settings)
    if settings.mqtt:
        from kinesight.outputs.mqtt import MqttOutput

        yield MqttOutput(settings, stats)


def _file_output(
    path: Path, settings: Settings, sources: Sequence[Source], inputs: Sequence[Path]
) -> Output:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise SettingsError(f"cannot write {path}: end its name in {', '.join(_SUFFIXES)}")
    check_output(path, inputs)
    live = any(source.live for source in sources)
    if settings.append and suffix not in _TEXT and not (live and suffix in _PICTURES):
        path = _unused(path)

    if suffix == ".jsonl":
        return JsonlOutput(path, append=settings.append)
    if suffix in _TEXT:
        from kinesight.outputs.table import CsvOutput, MotOutput

        if suffix == ".mot" and len(sources) > 1:
            raise SettingsError(f"{path} can hold the tracks of one source only")
        return (CsvOutput if suffix == ".csv" else MotOutput)(path, append=settings.append)
    if suffix == ".mp4":
        from kinesight.outputs.video import VideoOutput

        return VideoOutput(path, _painter(settings), live=live, speed=settings.speed)
    if suffix in _PICTURES:
        from kinesight.outputs.pictures import PictureOutput

        single = live or [source.count for source in sources] == [1]
        return PictureOutput(path, _painter(settings), numbered=not single, inputs=inputs)
    if suffix == ".ply":
        from kinesight.outputs.ply import PlyOutput

        if settings.privacy:
            raise SettingsError(f"{path} would hold depth, which privacy forbids")
        return PlyOutput(path, live=live)
    from kinesight.recording import RecordingOutput

    return RecordingOutput(path, settings)


def _unused(path: Path) -> Path:
    """`path`, or else `name-2` and onwards: one that no file and no series of pictures has."""
    free, number = path, 1
    while free.exists() or free.with_stem(f"{free.stem}_000000").exists():
        number += 1
        free = path.with_stem(f"{path.stem}-{number}")
    return free


def _painter(settings: Settings) -> "Callable[[Packet], Pixels]":
    from kinesight.outputs.drawing import draw

    if not settings.zones:
        return draw
    from kinesight.stages.zones import draw_zones

    def paint(packet: Packet) -> "Pixels":
        picture = draw(packet)
        draw_zones(picture, packet, packet.settings or settings)
        return picture

    return paint
