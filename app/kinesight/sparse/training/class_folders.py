"""Data for a classifier: a folder for each class, of event recordings or of pose clips."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from kinesight.core.files import natural_order
from kinesight.settings.events import EventSettings
from kinesight.settings.sparse import TrainSettings
from kinesight.sparse.inputs.events import EventEncoding, Recording
from kinesight.sparse.inputs.poses import MAX_POSES, Movement, PoseEncoding
from kinesight.sparse.model import Model
from kinesight.sparse.training.augment import vary_events, vary_poses
from kinesight.sparse.training.class_files import ClassFile, Spool, Spooled, read_split
from kinesight.sparse.training.dataset import Dataset, Encoded, Example
from kinesight.sparse.training.metrics import Scores
from kinesight_drivers.events.layout import Events

log = logging.getLogger(__name__)

_LONGEST_DEFAULT_WINDOW_US = 1_000_000


@dataclass
class _EventExample(Example):
    encoding: EventEncoding
    label: int
    read: Callable[[], Events]
    size: tuple[int, int]
    origin_us: int

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        recording = Recording(self.read(), self.size, self.origin_us)
        if augment:
            recording = vary_events(recording, self.encoding.bin_us, rng)
        return Encoded(self.encoding.encode(recording), np.array([self.label]))

    def score(self, model: Model, scores: Scores) -> None:
        _score(model, Recording(self.read(), self.size, self.origin_us), self.label, scores)


@dataclass
class _PoseExample(Example):
    encoding: PoseEncoding
    label: int
    clip: Movement

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        clip = vary_poses(self.clip, rng) if augment else self.clip
        return Encoded(self.encoding.encode(clip), np.array([self.label]))

    def score(self, model: Model, scores: Scores) -> None:
        _score(model, self.clip, self.label, scores)


def _score(model: Model, sample: Recording | Movement, label: int, scores: Scores) -> None:
    if prediction := model.classify(sample):
        scores.add([label], [prediction.probabilities.argmax()])


def read_class_folders(
    folders: dict[str, Path], settings: TrainSettings, reading: EventSettings
) -> Dataset:
    spool = Spool()
    files = {split: list(read_split(folder, spool, reading)) for split, folder in folders.items()}
    classes = tuple(sorted({file.label for file in files["train"]}, key=natural_order))
    if len(classes) < 2:
        raise ValueError(
            f"{folders['train']} must hold labelled point clouds, or a folder of event recordings "
            f"or pose clips for each of two or more classes; {len(classes)} found. "
            "`kinesight clips --kind poses` cuts pose clips from videos"
        )
    first = files["train"][0]
    for file in (file for split in files.values() for file in split):
        if type(file.content) is not type(first.content):
            raise ValueError(f"{first.path} and {file.path} differ: use events or poses, not both")
        if file.label not in classes:
            raise ValueError(f"{file.path}: there is no class {file.label!r} to train on")
    if "validation" not in files:
        files["train"], files["validation"] = _hold_out(files["train"], settings.holdout)

    contents = [file.content for file in files["train"]]
    if recordings := [each for each in contents if isinstance(each, Spooled)]:
        encoding: EventEncoding | PoseEncoding = _event_encoding(recordings, settings)
    else:
        encoding = _pose_encoding([each for each in contents if isinstance(each, Movement)])

    def examples(split: str) -> Iterator[Example]:
        for path, name, _, content in files.get(split, ()):
            label = classes.index(name)
            if encoding.kind == "events" and isinstance(content, Spooled):
                yield from _windows(encoding, label, content, spool)
            elif encoding.kind == "poses" and isinstance(content, Movement):
                if len(encoding.encode(content)):
                    yield _PoseExample(encoding, label, content)
                else:
                    log.warning("%s is left out: it shows no keypoint clearly", path)

    splits = (list(examples(split)) for split in ("train", "validation", "test"))
    return Dataset(settings, encoding, classes, *splits)


def _hold_out(files: list[ClassFile], share: float) -> tuple[list[ClassFile], list[ClassFile]]:
    """Choose validation data: whole sources from each class, the same for any seed."""
    sources: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for file in files:
        sources[file.label][file.source] = None
    rng = np.random.default_rng(0)
    held = {
        (label, list(names)[index])
        for label, names in sources.items()
        for index in rng.permutation(len(names))[: round(share * len(names))]
    }
    return (
        [file for file in files if (file.label, file.source) not in held],
        [file for file in files if (file.label, file.source) in held],
    )


def _event_encoding(recordings: list[Spooled], settings: TrainSettings) -> EventEncoding:
    if stated := Counter(each.size for each in recordings if each.is_size_stated):
        width, height = stated.most_common(1)[0][0]
    else:
        width, height = np.max([each.size for each in recordings], axis=0).tolist()
    cell_px = math.ceil(max(width, height) / settings.grid)
    longest_us = min(max(each.duration_us for each in recordings), _LONGEST_DEFAULT_WINDOW_US)
    window_us = settings.window_ms * 1000 if settings.window_ms else longest_us
    return EventEncoding(
        kind="events",
        sensor=(width, height),
        columns=math.ceil(width / cell_px),
        rows=math.ceil(height / cell_px),
        bins=settings.time_bins,
        bin_us=math.ceil(window_us / settings.time_bins),
    )


def _pose_encoding(clips: list[Movement]) -> PoseEncoding:
    return PoseEncoding(
        kind="poses",
        length=min(int(np.median([len(clip.t_us) for clip in clips])), MAX_POSES),
        span_us=int(np.median([np.ptp(clip.t_us) for clip in clips])),
        cells_per_body=12,
        min_score=0.2,
    )


def _windows(
    encoding: EventEncoding, label: int, recording: Spooled, spool: Spool
) -> Iterator[Example]:
    """Windows counted back from the end, so the last is the one that a replay finishes on."""
    times = np.maximum.accumulate(spool.read(recording.span)["t"])
    origin_us, stop = int(times[0]), len(times)
    size = recording.size_beside(encoding.sensor)
    while stop:
        newest_us = int(times[stop - 1])
        if stop < len(times) and newest_us - origin_us < encoding.window_us / 2:
            return  # too little is left to tell the class by
        start = int(np.searchsorted(times, encoding.window_start_us(newest_us, origin_us)))
        read = partial(spool.read, recording.span[start:stop])
        yield _EventExample(encoding, label, read, size, origin_us)
        stop = start
