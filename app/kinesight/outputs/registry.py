"""Which outputs the settings ask for. Each is imported only when it is used."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from kinesight.files import check_output
from kinesight.outputs.lines import JsonlOutput, StandardOutput
from kinesight.pipeline.packet import Packet
from kinesight.pipeline.parts import Output, Source
from kinesight.pipeline.stats import Stats
from kinesight.settings import Settings, SettingsError

if TYPE_CHECKING:
    from kinesight_drivers.frames.frame import Pixels

_TEXT = (".jsonl", ".csv", ".mot")
_PICTURES = (".jpg", ".jpeg", ".png")
_SUFFIXES = (*_TEXT, ".mp4", *_PICTURES, ".ply", ".mcap")


def file_outputs(settings: Settings, sources: Sequence[Source]) -> list[Output]:
    """The outputs of `out`, checked but with no file touched."""
    inputs = [path for source in sources for path in source.paths]
    names = {name if name == "-" else Path(name).resolve(): name for name in settings.out}
    return [
        StandardOutput() if name == "-" else _file_output(Path(name), settings, sources, inputs)
        for name in names.values()
    ]


def service_outputs(settings: Settings, stats: Stats) -> Iterator[Output]:
    """The outputs that hold a folder or a connection from the moment they are made."""
    if settings.record_dir:
        from kinesight.outputs.recording import SegmentOutput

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
    if settings.append and suffix not in _TEXT + _PICTURES and path.exists():
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        path = next(free for free in numbered if not free.exists())

    if suffix == ".jsonl":
        return JsonlOutput(path, append=settings.append)
    if suffix in _TEXT:
        from kinesight.outputs.table import CsvOutput, MotOutput

        if suffix == ".mot" and len(sources) > 1:
            raise SettingsError(f"{path} can hold the tracks of one source only")
        return (CsvOutput if suffix == ".csv" else MotOutput)(path, append=settings.append)
    if suffix == ".mp4":
        from kinesight.outputs.video import VideoOutput

        return VideoOutput(path, _painter(settings), live=live)
    if suffix in _PICTURES:
        from kinesight.outputs.pictures import PictureOutput

        single = live or [source.count for source in sources] == [1]
        return PictureOutput(path, _painter(settings), numbered=not single, inputs=inputs)
    if suffix == ".ply":
        from kinesight.outputs.ply import PlyOutput

        if settings.privacy:
            raise SettingsError(f"{path} would hold depth, which privacy forbids")
        return PlyOutput(path, live=live)
    from kinesight.outputs.recording import RecordingOutput

    return RecordingOutput(path, settings)


def _painter(settings: Settings) -> "Callable[[Packet], Pixels]":
    from kinesight.outputs.drawing import draw

    if not settings.zones:
        return draw
    from kinesight.zones import draw_zones

    def paint(packet: Packet) -> "Pixels":
        picture = draw(packet)
        draw_zones(picture, packet, packet.settings or settings)
        return picture

    return paint
