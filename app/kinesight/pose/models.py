"""Which files the settings call for, and those files made ready to run, once, in the cache."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from kinesight.settings.pose import PoseSettings, parse_size
from kinesight_models import MANIFEST, derived, fetch

# Raise this whenever preparing a model changes, so that older cached results are not used.
_RECIPE = 1
_MAX_MODEL_BYTES = 256 << 20
_STOCK_SIZES = ((481, 353), (641, 481), (1281, 721))
_USUAL_SIZE = (641, 481)


class Model(NamedTuple):
    """A network cut down to the outputs that are decoded here."""

    content: bytes
    width: int
    height: int
    stride: int
    edgetpu: bool
    resizable: bool


def required_files(settings: PoseSettings) -> list[str]:
    """The names in the manifest that a detector with these settings may come to fetch."""
    drivers = {"auto": (False, True), "cpu": (False,), "edgetpu": (True,)}[settings.inference]
    if not settings.poses:
        return []
    if settings.model is None:
        names = [stock_posenet_name(settings.size, edgetpu) for edgetpu in drivers]
    elif load_posenet(settings.model).edgetpu:
        names = [stock_posenet_name(settings.size, False)] if False in drivers else []
    else:
        names, drivers = [], (False,)
    return names + [_movenet_name(edgetpu) for edgetpu in drivers if settings.refine]


def stock_posenet_name(size: str | None, edgetpu: bool) -> str:
    """The CPU files differ in their input's size alone, so one of them serves every budget."""
    width, height = _USUAL_SIZE
    if edgetpu and size:
        budget = math.prod(parse_size(size))
        width, height = min(_STOCK_SIZES, key=lambda each: abs(math.log(math.prod(each) / budget)))
    return f"posenet_mobilenet_v1_075_{height}_{width}_quant_decoder{'_edgetpu' * edgetpu}.tflite"


def _movenet_name(edgetpu: bool) -> str:
    return f"movenet_single_pose_lightning_ptq{'_edgetpu' * edgetpu}.tflite"


def load_stock_posenet(size: str | None, edgetpu: bool) -> Model:
    name = stock_posenet_name(size, edgetpu)
    return _prepared("posenet", MANIFEST[name].sha256, lambda: fetch(name).read_bytes())


def load_movenet(edgetpu: bool) -> Model:
    name = _movenet_name(edgetpu)
    return _prepared("movenet", MANIFEST[name].sha256, lambda: fetch(name).read_bytes())


def load_posenet(path: Path) -> Model:
    """A user's file, as Coral ships it or after surgery."""
    with reading_model(path.expanduser()) as content:
        return _prepared("posenet", hashlib.sha256(content).hexdigest(), lambda: content)


@contextmanager
def reading_model(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, and put its name before any complaint about them."""
    try:
        if path.stat().st_size > _MAX_MODEL_BYTES:
            raise ValueError(f"larger than {_MAX_MODEL_BYTES >> 20} MB, the limit for a model")
        yield path.read_bytes()
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _prepared(kind: Literal["posenet", "movenet"], sha256: str, read: Callable[[], bytes]) -> Model:
    def build() -> bytes:
        from kinesight.pose import preparation  # Slow to import, and not needed on a warm start.

        model = (preparation.posenet if kind == "posenet" else preparation.movenet)(read())
        return json.dumps(model[1:]).encode() + b"\n" + model.content

    facts, _, content = derived(f"{kind}-{sha256[:24]}-v{_RECIPE}", build).partition(b"\n")
    return Model(content, *json.loads(facts))
