"""Data for a classifier: labelled event recordings or pose clips."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from kinesight.core.files import natural_order
from kinesight.settings.events import EventSettings
from kinesight.settings.sparse import TrainSettings
from kinesight.sparse.inputs.events import EventEncoding
from kinesight.sparse.inputs.poses import MAX_POSES, Movement, PoseEncoding
from kinesight.sparse.model import Model
from kinesight.sparse.training.augment import vary_poses
from kinesight.sparse.training.class_files import ClassFile, Spool, Spooled, read_split
from kinesight.sparse.training.dataset import Dataset, Encoded, Example
from kinesight.sparse.training.event_examples import EventExample, event_examples
from kinesight.sparse.training.metrics import Scores

log = logging.getLogger(__name__)

_LONGEST_DEFAULT_WINDOW_US = 1_000_000


@dataclass
class _PoseExample(Example):
    encoding: PoseEncoding
    label: int
    clip: Movement

    def draw(self, rng: Generator, augment: bool) -> Encoded:
        clip = vary_poses(self.clip, rng) if augment else self.clip
        return Encoded(self.encoding.encode(clip), np.array([self.label]))

    def score(self, model: Model, scores: Scores) -> None:
        if prediction := model.classify(self.clip):
            scores.add([self.label], [prediction.probabilities.argmax()])


def read_class_folders(
    folders: dict[str, Path], settings: TrainSettings, reading: EventSettings
) -> Dataset:
    spool = Spool()
    files = {split: list(read_split(folder, spool, reading)) for split, folder in folders.items()}
    classes = tuple(sorted({file.label for file in files["train"]}, key=natural_order))
    if len(classes) < 2:
        raise ValueError(
            f"{folders['train']} must have two or more classes, and has {len(classes)}. Give a "
            "folder of event recordings or pose clips for each class, recordings with label files, "
            "or labelled point clouds. `kinesight clips --kind poses` cuts pose clips from videos"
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
                yield from event_examples(encoding, label, content, spool)
            elif encoding.kind == "poses" and isinstance(content, Movement):
                if len(encoding.encode(content)):
                    yield _PoseExample(encoding, label, content)
                else:
                    log.warning("%s is left out: it shows no keypoint clearly", path)

    train, validation, test = (list(examples(each)) for each in ("train", "validation", "test"))
    streamed = [each for each in train if isinstance(each, EventExample)]
    for example in streamed:
        example.others = streamed
    return Dataset(settings, encoding, classes, train, validation, test)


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
