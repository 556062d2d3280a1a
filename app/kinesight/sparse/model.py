"""A trained network with all that is needed to use it, and its safetensors file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import safetensors.numpy
from pydantic import Field, ValidationError

from kinesight.core.files import atomic_path
from kinesight.settings.sparse import Blocks, DecoderWidths, TimeKernel, Widths
from kinesight.sparse.crf import TrilateralCRF
from kinesight.sparse.functional import softmax
from kinesight.sparse.inputs.clouds import Cloud, CloudEncoding
from kinesight.sparse.inputs.encoding import Stored
from kinesight.sparse.inputs.events import EventEncoding, Recording
from kinesight.sparse.inputs.poses import Movement, PoseEncoding
from kinesight.sparse.keys import Integers
from kinesight.sparse.layers import Layer, Seed
from kinesight.sparse.networks import MinkowskiNet, MinkowskiUNet, blocks_by_stage
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.voxels import Voxels
from kinesight_drivers.arrays import Floats

Encoding: TypeAlias = EventEncoding | PoseEncoding | CloudEncoding

VERSION = 2
MAX_CLASSES = 1000
MAX_WEIGHTS = 400_000_000
_VERSION_KEY, _DESCRIPTION_KEY = "kinesight_sparse", "description"


class CrfShape(Stored):
    steps: int = Field(ge=1, le=32)
    space_cell: int = Field(ge=1, le=1024)
    colour_cell: float = Field(gt=0)


class OpenSet(Stored):
    """Marks a network whose extra, last output means that the input is of no known class."""

    noise_classes: tuple[str, ...]
    """The classes that were mostly noise in training. Only these may be given to noise."""


class Description(Stored):
    """Everything about a model but its weights."""

    encoding: Encoding = Field(discriminator="kind")
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    widths: Widths
    blocks: Blocks
    kernel: TimeKernel
    crf: CrfShape | None
    # Format 1 has neither of these.
    decoder_widths: DecoderWidths | None = None
    open_set: OpenSet | None = None

    def build(self, seed: Seed = None) -> Layer:
        """The network, untrained."""
        encoding, classes = self.encoding, len(self.classes) + bool(self.open_set)
        offsets = 3**encoding.dimensions if self.kernel == "tesseract" else 29
        depth = len(self.widths) - 1
        stages = [*self.widths[1:]]
        layout: dict[str, Any] = self.model_dump(include={"widths", "blocks", "kernel"})
        if encoding.kind == "clouds":
            stages += (self.decoder_widths or self.widths[-2::-1])[:depth]
            layout["decoder_widths"] = self.decoder_widths
        counts = blocks_by_stage(self.blocks, 2 * depth if encoding.kind == "clouds" else depth)
        if 2 * offsets * sum(n * w**2 for n, w in zip(counts, stages, strict=False)) > MAX_WEIGHTS:
            raise ValueError(f"a network has at most {MAX_WEIGHTS:,} weights: use smaller widths")
        kind = MinkowskiUNet if encoding.kind == "clouds" else MinkowskiNet
        network = kind(encoding.channels, classes, encoding.dimensions, **layout, seed=seed)
        if self.crf is None or encoding.kind != "clouds":
            return network
        shape = self.crf.model_dump()
        return TrilateralCRF(
            network, classes, encoding.dimensions, colours=encoding.colours, **shape
        )


class Prediction(NamedTuple):
    label: str | None
    """None for events that are noise, or like none of the classes."""
    score: float
    probabilities: Floats
    """In the order of the model's classes."""


class Model:
    """Labels events, poses or points, whichever it was trained on."""

    def __init__(self, description: Description, network: Layer) -> None:
        self.description, self.network = description, network
        self.encoding, self.classes = description.encoding, description.classes

    def classify(self, sample: Recording | Movement) -> Prediction | None:
        """The class of a recording's last window, or of a pose clip. None if it is empty."""
        if self.encoding.kind == "events" and isinstance(sample, Recording):
            return self.classify_tensor(self.encoding.encode(sample))
        if self.encoding.kind == "poses" and isinstance(sample, Movement):
            return self.classify_tensor(self.encoding.encode(sample))
        raise ValueError(f"a model of {self.encoding.kind} cannot classify {type(sample).__name__}")

    def classify_tensor(self, encoded: SparseTensor) -> Prediction | None:
        if not len(encoded):
            return None
        probabilities = softmax(self.network(encoded)).features[0]
        best, open_set = int(probabilities.argmax()), self.description.open_set
        label = self.classes[best] if best < len(self.classes) else None
        may_be_noise = open_set is not None and label in open_set.noise_classes
        if self.encoding.kind == "events" and not may_be_noise and self.encoding.is_noise(encoded):
            label = None
        return Prediction(label, float(probabilities[best]), probabilities[: len(self.classes)])

    def segment(self, *frames: Cloud) -> Integers:
        """The class index of each point of the last frame. A 4D model also sees those before it."""
        encoding = self._cloud_encoding()
        return self.segment_voxels([encoding.voxelise(each) for each in frames[-encoding.frames :]])

    def segment_voxels(self, window: Sequence[Voxels]) -> Integers:
        if not window:
            raise ValueError("there is no frame to segment")
        scores, newest = self.network(self._cloud_encoding().stack(window)).features, window[-1]
        labels: Integers = scores[len(scores) - len(newest.tensor) :].argmax(axis=1)
        return labels.take(newest.inverse)

    def _cloud_encoding(self) -> CloudEncoding:
        if self.encoding.kind != "clouds":
            raise ValueError(f"a model of {self.encoding.kind} cannot segment points")
        return self.encoding

    def save(self, path: str | os.PathLike[str]) -> None:
        metadata = {_DESCRIPTION_KEY: self.description.model_dump_json(exclude_defaults=True)}
        write_file(Path(path), self.network.state(), metadata)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read what `kinesight train` wrote. The file holds numbers and JSON, and nothing that runs."""
    arrays, metadata = read_file(Path(path))
    if _DESCRIPTION_KEY not in metadata:
        raise ValueError(f"{path} is no finished model: `kinesight train --resume` ends a run")
    try:
        description = Description.model_validate_json(metadata[_DESCRIPTION_KEY])
        network = description.build()
        network.load_state(arrays)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise ValueError(f"{path}: its description is damaged: {where} {problem['msg']}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return Model(description, network)


def write_file(path: Path, arrays: Mapping[str, Floats], metadata: Mapping[str, str]) -> None:
    plain = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    content = safetensors.numpy.save(plain, {_VERSION_KEY: str(VERSION), **metadata})
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def read_file(path: Path) -> tuple[dict[str, Floats], dict[str, str]]:
    path.open("rb").close()  # for an error that names the file
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            version = metadata.get(_VERSION_KEY, "")
            if not version.isdecimal():
                raise ValueError(f"{path} is not a sparse network: `kinesight train` makes those")
            if int(version) > VERSION:
                raise ValueError(
                    f"{path} is a model of format {version}, and this release reads up to "
                    f"{VERSION}: upgrade Kinesight"
                )
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is not a whole safetensors file ({error})") from None
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError(f"{path}: some weights are NaN or infinite")
    return arrays, metadata
