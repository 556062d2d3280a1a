"""Reading a model's file, finding the model that knows it, and caching the cut file."""

import hashlib
import io
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kinesight.core.files import reading_model
from kinesight.pose.model import Model, PoseModel, UnusableModelError
from kinesight.pose.models import MODELS
from kinesight_drivers.inference.runtime import ModelFile
from kinesight_models import MANIFEST, derived, fetch

_CACHE_FORMAT = 3


def load_stock(model: type[Model], name: str) -> ModelFile:
    """A file of the manifest, cut. It is downloaded only if the cache lacks the result."""
    return _cached_cut(model, MANIFEST[name].sha256, lambda: fetch(name).read_bytes())


def recognise(path: Path) -> tuple[type[PoseModel], ModelFile]:
    """The first pose model that takes a user's file, and the file as it cuts it."""
    refusals: list[str] = []
    with reading_model(path.expanduser()) as content:
        sha256 = hashlib.sha256(content).hexdigest()

        def first_to_take(names: list[str]) -> tuple[type[PoseModel], ModelFile] | None:
            for name in names:
                if issubclass(model := MODELS[name], PoseModel):
                    try:
                        return model, _cached_cut(model, sha256, lambda: content)
                    except UnusableModelError:
                        raise
                    except ValueError as error:
                        refusals.append(str(error))
            return None

        def built_in_name() -> bytes:
            found = first_to_take(list(MODELS.built_in))
            return found[0].name.encode() if found else b""

        added = [name for name in MODELS.names() if name not in MODELS.built_in]
        if found := first_to_take(added):
            return found
        # Remembering which model took the file spares a warm start the others' attempts.
        known = derived(f"model-of-{sha256[:24]}", built_in_name).decode()
        if found := first_to_take(sorted(MODELS.built_in, key=lambda name: name != known)):
            return found
        raise ValueError("; ".join(dict.fromkeys(refusals)))


def _cached_cut(model: type[Model], sha256: str, read: Callable[[], bytes]) -> ModelFile:
    if model.name not in MODELS.built_in:  # Its author may have edited it since the last run.
        return model.cut(read())

    def build() -> bytes:
        file = model.cut(read())
        facts = file._asdict() | {"content": None, "details": dict(file.details)}
        stored = io.BytesIO()
        stored.write(json.dumps(facts | {"arrays": list(file.arrays)}).encode() + b"\n")
        for array in file.arrays.values():
            np.save(stored, array)
        return stored.getvalue() + file.content

    key = f"{model.name}-{sha256[:24]}-v{_CACHE_FORMAT}.{model.version}"
    stored = io.BytesIO(derived(key, build))
    facts = json.loads(stored.readline())
    arrays = {name: np.load(stored) for name in facts["arrays"]}
    return ModelFile(**facts | {"arrays": arrays, "content": stored.read()})
