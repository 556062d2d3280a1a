"""Data for a segmenter: labelled point clouds, in which each folder is one sequence of frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import TypeAdapter, ValidationError

from kinesight.settings.sparse import TrainSettings
from kinesight.sparse.inputs.clouds import Cloud, CloudEncoding
from kinesight.sparse.keys import Integers
from kinesight.sparse.model import MAX_CLASSES, Model
from kinesight.sparse.training.augment import vary_clouds
from kinesight.sparse.training.cloud_files import (
    CLOUD_SUFFIXES,
    Matrix,
    read_cloud,
    sequence_extrinsics,
)
from kinesight.sparse.training.dataset import Dataset, Encoded, Example
from kinesight.sparse.training.metrics import Scores
from kinesight.sparse.training.splits import files_under
from kinesight.sparse.voxels import IGNORE_LABEL, Voxels


class _Frame(NamedTuple):
    path: Path
    extrinsics: Matrix | None
    points: int
    colours: int
    ids: frozenset[int]


class _Classes:
    """Maps the label ids in the files to class indices. Ids that share a name are merged."""

    def __init__(self, name_of: dict[int, str]) -> None:
        ids = sorted(name_of)
        self.names = tuple(dict.fromkeys(name_of[each] for each in ids))
        self._ids = np.array(ids, np.int64)
        self._places = np.array([self.names.index(name_of[each]) for each in ids], np.int64)

    def index(self, ids: Integers) -> Integers:
        nearest = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
        return np.where(self._ids[nearest] == ids, self._places[nearest], IGNORE_LABEL)


class _Window(Example):
    """A frame, after as many earlier ones as the network sees."""

    def __init__(
        self,
        frames: Sequence[_Frame],
        encoding: CloudEncoding,
        classes: _Classes,
        settings: TrainSettings,
    ) -> None:
        self._frames, self._encoding = frames, encoding
        self._classes, self._settings = classes, settings
        self.draws = math.ceil(frames[-1].points / settings.crop_points)

    def _read(self) -> list[Cloud]:
        clouds = (read_cloud(frame.path, frame.extrinsics) for frame in self._frames)
        return [
            replace(cloud, labels=self._classes.index(_labels(cloud))).upright(self._settings.up)
            for cloud in clouds
        ]

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        clouds = _crop(self._read(), self._settings.crop_points, rng)
        if augment:
            clouds = vary_clouds(clouds, self._encoding.voxel_m, rng)
        voxels = [self._encoding.voxelise(cloud) for cloud in clouds]
        return Encoded(self._encoding.stack(voxels), np.concatenate(list(map(_labels, voxels))))

    def score(self, model: Model, scores: Scores) -> None:
        clouds = self._read()
        scores.add(_labels(clouds[-1]), model.segment(*clouds))


def _labels(labelled: Cloud | Voxels) -> Integers:
    assert labelled.labels is not None  # read_cloud refuses a file without them
    return labelled.labels


def _crop(clouds: list[Cloud], points: int, rng: Generator) -> list[Cloud]:
    """The upright cylinder about a random point that holds about `points` of the newest frame."""
    newest = clouds[-1].points
    if len(newest) <= points:
        return clouds
    centre = newest[rng.integers(len(newest))]
    distances = [np.hypot(*(cloud.points[:, :2] - centre[:2]).T) for cloud in clouds]
    radius = np.partition(distances[-1], points - 1)[points - 1]
    return [cloud.part(each <= radius) for cloud, each in zip(clouds, distances, strict=True)]


def read_sequences(root: Path, folders: dict[str, Path], settings: TrainSettings) -> Dataset:
    frames = {split: list(_survey(folder)) for split, folder in folders.items()}
    first = frames["train"][0]
    for frame in (frame for split in frames.values() for frame in split):
        if frame.colours != first.colours:
            raise ValueError(
                f"{frame.path} has {frame.colours} colour channels, {first.path} {first.colours}"
            )
    classes = _read_classes(root, [frame for split in frames.values() for frame in split])
    if "validation" not in frames:
        # Hold out the last frames rather than random ones, since neighbouring frames are alike.
        kept = len(frames["train"]) - round(settings.holdout * len(frames["train"]))
        frames["train"], frames["validation"] = frames["train"][:kept], frames["train"][kept:]
    encoding = CloudEncoding.model_validate(
        {"kind": "clouds", "colours": first.colours}
        | settings.model_dump(include={"voxel_m", "frames", "height", "up"})
    )

    def windows(split: str) -> Iterator[Example]:
        ordered = frames.get(split, [])
        for end, frame in enumerate(ordered, 1):
            recent = ordered[max(end - encoding.frames, 0) : end]
            same_sequence = [each for each in recent if each.path.parent == frame.path.parent]
            yield _Window(same_sequence, encoding, classes, settings)

    splits = (list(windows(split)) for split in ("train", "validation", "test"))
    return Dataset(settings, encoding, classes.names, *splits)


def _survey(folder: Path) -> Iterator[_Frame]:
    """Reads every file once, so that a bad one stops the run before training has begun."""
    sequences = defaultdict(list)
    for path in files_under(folder, CLOUD_SUFFIXES):
        sequences[path.parent].append(path)
    for paths in sequences.values():
        for path, extrinsics in zip(paths, sequence_extrinsics(paths), strict=True):
            cloud = read_cloud(path, extrinsics)
            colours = 0 if cloud.colours is None else cloud.colours.shape[1]
            ids = frozenset(each for each in np.unique(_labels(cloud)).tolist() if each >= 0)
            yield _Frame(path, extrinsics, len(cloud), colours, ids)


def _read_classes(root: Path, frames: list[_Frame]) -> _Classes:
    if (path := root / "classes.json").exists():
        try:
            name_of = TypeAdapter(dict[int, str]).validate_json(path.read_text("utf-8-sig"))
        except ValidationError:
            raise ValueError(f'{path} must map ids to names, as {{"40": "road"}} does') from None
    else:
        name_of = {each: str(each) for frame in frames for each in frame.ids}
    if not 2 <= (count := len(set(name_of.values()))) <= MAX_CLASSES:
        raise ValueError(f"{root} has {count} classes, and needs 2 to {MAX_CLASSES}")
    return _Classes(name_of)
