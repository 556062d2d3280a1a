"""Which runtimes the settings call for, and which model file each of them runs."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinesight.pose.model import Model, PoseModel, TopDownModel
from kinesight.pose.model_files import load_stock, recognise
from kinesight.pose.models import MODELS
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.finding import Finding
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.inference.network import Picture
from kinesight_drivers.inference.runtime import ModelFile, Runtime
from kinesight_drivers.inference.runtimes import RUNTIMES

_STOCK_MODEL = "posenet"
_REFINER = "movenet"
_FOLLOWER = "blazepose"


class Placement(NamedTuple):
    """One model file on one runtime."""

    runtime: type[Runtime]
    model: Callable[[], Model]
    """Made on first use, so that nothing is downloaded for a device that is not there."""
    stock_file: str | None = None
    users_file: bool = False


def place_models(settings: PoseSettings) -> dict[str, list[Placement]]:
    """For each job, `find` and perhaps `refine`, its placements in order of preference."""
    finder = _place_finder(settings)
    jobs = {"find": finder}
    if settings.refine:
        jobs["refine"] = _place_beside(finder, MODELS[_REFINER], settings)
    return jobs


def place_follower(settings: PoseSettings) -> list[Placement]:
    """It runs on the CPU, beside whatever finds the people."""
    return list(_place_stock([RUNTIMES["cpu"]], MODELS[_FOLLOWER], settings))


def required_files(settings: PoseSettings) -> list[str]:
    """The names in the manifest that a detector with these settings may come to fetch."""
    jobs = [*place_models(settings).values(), place_follower(settings)] if settings.poses else []
    names = (each.stock_file for placements in jobs for each in reversed(placements))
    return list(dict.fromkeys(filter(None, names)))


def diagnose_runtime(name: str) -> Iterator[Finding]:
    """A runtime's own checks, for which it gets the model that it would run by default."""
    runtime = RUNTIMES[name]
    placement = _place_default(runtime, PoseSettings.of())

    def sample() -> tuple[ModelFile, Picture]:
        model = placement and placement.model()
        assert isinstance(model, PoseModel)
        blank = ArrayFrame(np.zeros((model.file.height, model.file.width, 3), np.uint8))
        return model.file, model.prepare(blank, None).picture

    return runtime.diagnose(sample if placement else None)


def _place_finder(settings: PoseSettings) -> list[Placement]:
    auto = settings.inference == "auto"
    runtimes = _by_preference() if auto else [RUNTIMES[settings.inference]]
    if settings.model is None:
        placements = [found for each in runtimes if (found := _place_default(each, settings))]
        if not placements:
            raise ValueError(
                f"there is no stock model for inference = {settings.inference}: set model to a "
                f"file in the format {' or '.join(runtimes[0].formats)}"
            )
        return _up_to_software(placements)

    model, file = recognise(settings.model)
    placements = [
        Placement(runtime, _once(_make, runtime, model, file), users_file=True)
        for runtime in runtimes
        if file.format in runtime.formats
    ]
    if not placements:
        raise ValueError(_wrong_runtime(settings, file))
    if auto and placements[-1].runtime.accelerator:
        placements += _place_stock([RUNTIMES["cpu"]], MODELS[_STOCK_MODEL], settings)
    return _up_to_software(placements)


def _place_beside(
    finder: Sequence[Placement], model: type[Model], settings: PoseSettings
) -> list[Placement]:
    """A top-down model shares the finder's runtimes where it has a file, and else takes the CPU."""
    assert issubclass(model, TopDownModel)
    placements = list(_place_stock([each.runtime for each in finder], model, settings))
    if settings.inference == "auto" or not placements:
        placements += _place_stock([RUNTIMES["cpu"]], model, settings)
    return _up_to_software(placements)


def _by_preference() -> list[type[Runtime]]:
    """Accelerators, then the CPU, then the runtimes for the formats that those do not load."""
    runtimes = [RUNTIMES[name] for name in RUNTIMES.names()]
    return sorted(runtimes, key=lambda runtime: (not runtime.accelerator, runtime.name != "cpu"))


def _up_to_software(placements: list[Placement]) -> list[Placement]:
    """Only an accelerator needs something to stand in for it."""
    accelerators = sum(each.runtime.accelerator for each in placements)
    return placements[: accelerators + 1]


def _place_default(runtime: type[Runtime], settings: PoseSettings) -> Placement | None:
    def recognised(path: Path) -> Model:
        return _make(runtime, *recognise(path))

    if path := runtime.own_model():
        return Placement(runtime, _once(recognised, path))
    return next(_place_stock([runtime], MODELS[_STOCK_MODEL], settings), None)


def _place_stock(
    runtimes: Sequence[type[Runtime]], model: type[Model], settings: PoseSettings
) -> Iterator[Placement]:
    """The model's stock file on each runtime that it has one for."""

    def stock(runtime: type[Runtime], name: str) -> Model:
        return _make(runtime, model, load_stock(model, name))

    for runtime in runtimes:
        names = (model.stock_file(file_format, settings) for file_format in runtime.formats)
        if name := next(filter(None, names), None):
            yield Placement(runtime, _once(stock, runtime, name), name)


def _once(make: Callable[..., Model], *arguments: object) -> Callable[[], Model]:
    return functools.cache(functools.partial(make, *arguments))


def _make(runtime: type[Runtime], model: type[Model], file: ModelFile) -> Model:
    return model(file._replace(resizable=file.resizable and runtime.resizes))


def _wrong_runtime(settings: PoseSettings, file: ModelFile) -> str:
    able = [each for each in _by_preference() if file.format in each.formats]
    if not able:
        return f"{settings.model} is in the format {file.format}, which no runtime loads"
    return (
        f"{settings.model} is a model for the {able[0].title or able[0].name}, "
        f"so it cannot run with inference = {settings.inference}"
    )
