"""The trained models behind the label stage. Each lasts until the next reset."""

import math
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight.clips import PoseHistory
from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.samplers import FullVideoSampler
from kinesight.settings import Settings
from kinesight.sparse.inputs.clouds import Cloud, CloudEncoding, read_extrinsics
from kinesight.sparse.inputs.events import Recording
from kinesight.sparse.inputs.poses import Movement, PoseEncoding
from kinesight.sparse.model import Model, Prediction, load_model
from kinesight.sparse.stream import EventLabeller, SteadyLabel
from kinesight.sparse.threads import set_threads
from kinesight.sparse.voxels import Voxels
from kinesight_drivers.events.layout import EVENT_DTYPE

_MAX_FRAME_RATE_HZ = 240
_NO_EVENTS = np.empty(0, EVENT_DTYPE)


def make_classifiers(settings: Settings) -> list[Callable[[Packet], None]]:
    if settings.threads:
        set_threads(settings.threads)
    stages: list[Callable[[Packet], None]] = []
    if path := settings.classify:
        model = _load(path)
        if model.encoding.kind == "events":
            stages.append(EventClassifier(model, settings))
        elif model.encoding.kind == "poses":
            if not (settings.poses and settings.track):
                raise ValueError(f"{path} classifies tracked people: keep poses and tracking on")
            stages.append(PoseClassifier(model, model.encoding, settings))
        else:
            raise ValueError(f"{path} labels points: give it to --segment, not --classify")
    if path := settings.segment:
        model = _load(path)
        if model.encoding.kind != "clouds":
            raise ValueError(f"{path} labels {model.encoding.kind}: give it to --classify")
        stages.append(Segmenter(model, model.encoding, settings.extrinsics))
    return stages


def trained_sensor(path: Path) -> tuple[int, int] | None:
    """The width and height that a model was trained on, if it is a model of events."""
    encoding = _load(path).encoding
    return encoding.sensor if encoding.kind == "events" else None


def warm_up_classifiers(settings: Settings) -> None:
    """Check the models, and compile now what their first input would otherwise wait for."""
    make_classifiers(settings)
    for model in (_load(path) for path in (settings.classify, settings.segment) if path):
        if model.encoding.kind == "events":
            model.classify(Recording(np.zeros(1, EVENT_DTYPE), (1, 1)))
        elif model.encoding.kind == "poses":
            model.classify(Movement(np.ones((1, KEYPOINTS, 3), np.float32), np.zeros(1, np.int64)))
        else:
            model.segment(Cloud(np.zeros((2, 3)), np.zeros((2, 3))).upright("-y"))


def _load(path: Path) -> Model:
    """Classifiers are made anew after each reset, which should not pay for loading again."""
    status = path.stat()
    return _load_version(path, status.st_ino, status.st_mtime_ns)


@lru_cache(maxsize=2)
def _load_version(path: Path, *_: int) -> Model:
    return load_model(path)


def _result(prediction: Prediction | None) -> dict[str, Any]:
    if prediction is None:
        return {"label": None, "label_score": None}
    return {"label": prediction.label, "label_score": round(prediction.score, 4)}


class EventClassifier:
    """Labels the window that ends at the newest event."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._labeller: EventLabeller | None = None

    def __call__(self, packet: Packet) -> None:
        # A live event camera may join late.
        is_start_of_file = packet.reset is Reset.NEW_SOURCE and packet.captured_ns is None
        if packet.events is None and is_start_of_file:
            raise ValueError(
                f"the model classifies events, and {packet.source} has none: "
                "add an event source or --simulate-events"
            )
        size = packet.events_size or (packet.width, packet.height)
        if packet.events is not None and (self._labeller is None or self._labeller.size != size):
            threshold, steady_ms = self._settings.label_threshold, self._settings.label_steady_ms
            self._labeller = EventLabeller(
                self._model, size, threshold=threshold, steady_ms=steady_ms
            )
        events = _NO_EVENTS if packet.events is None else packet.events
        label = self._labeller(events, packet.t_us) if self._labeller else None
        packet.extras.update(_result(label))


class PoseClassifier:
    """Labels each person who has been followed for as long as the model's clips last."""

    def __init__(self, model: Model, encoding: PoseEncoding, settings: Settings) -> None:
        self._model, self._encoding = model, encoding
        self._options = settings.label_threshold, settings.label_steady_ms
        frames = encoding.span_us * _MAX_FRAME_RATE_HZ // 1_000_000
        self._history = PoseHistory(frames + encoding.length)
        self._steady: dict[int, SteadyLabel] = {}
        self._t_us = 0

    def __call__(self, packet: Packet) -> None:
        if packet.still:
            raise ValueError(f"the model classifies movement, and {packet.source} is a still")
        self._history(packet)
        known, self._steady = self._steady, {}
        for person in packet.people:
            label = None
            if person.id is not None and (clip := self._clip(person.id)):
                steady = known.get(person.id) or SteadyLabel(self._model, *self._options)
                # The first clip is a whole one, so its answer counts in full.
                elapsed_us = packet.t_us - self._t_us if person.id in known else math.inf
                label = steady(self._model.classify(clip), elapsed_us)
                self._steady[person.id] = steady
            person.extras.update(_result(label))
        self._t_us = packet.t_us

    def _clip(self, person_id: int) -> Movement | None:
        track = self._history[person_id].sample(FullVideoSampler())
        return self._encoding.recent(Movement(track.keypoints, track.t_us))


class Segmenter:
    """Labels a scan or a frame's depth, with as many earlier ones as the model was taught."""

    def __init__(self, model: Model, encoding: CloudEncoding, extrinsics: Path | None) -> None:
        self._model, self._encoding = model, encoding
        self._path = extrinsics
        self._extrinsics = read_extrinsics(extrinsics) if extrinsics else None
        self._window: deque[Voxels] = deque(maxlen=encoding.frames)

    def __call__(self, packet: Packet) -> None:
        points, colours = self._points(packet)
        known = np.isfinite(points[..., 2]) if packet.cloud is None else np.isfinite(points).all(1)
        cloud = Cloud(
            points.reshape(-1, 3).compress(known.ravel(), axis=0),
            None if colours is None else colours.compress(known.ravel(), axis=0),
        )
        self._window.append(self._encoding.voxelise(self._in_world(cloud, packet)))
        labels = self._model.segment_voxels(self._window)
        packet.point_labels = np.full(known.shape, -1, np.int16)
        packet.point_labels[known] = labels
        counts = np.bincount(labels, minlength=len(self._model.classes)).tolist()
        packet.extras["segments"] = dict(zip(self._model.classes, counts, strict=True))

    def _points(self, packet: Packet) -> tuple[NDArray[Any], NDArray[Any] | None]:
        if packet.cloud is not None:
            return packet.cloud.points, packet.cloud.colours
        if packet.points_m is None:
            raise ValueError(f"--segment labels points, and {packet.source} has no depth")
        if packet.frame is None or not self._encoding.colours:
            return packet.points_m, None
        return packet.points_m, packet.frame.rgb.reshape(-1, 3)

    def _in_world(self, cloud: Cloud, packet: Packet) -> Cloud:
        frame, scan = packet.index, packet.cloud
        if self._extrinsics is None:
            if scan is None:
                return cloud.upright("-y")
            moved = cloud if scan.extrinsics is None else cloud.moved(scan.extrinsics)
            return moved.upright(self._encoding.up)
        count = len(self._extrinsics)
        if 1 < count <= frame:
            raise ValueError(f"{self._path} has {count} matrices, and so none for frame {frame}")
        return cloud.moved(self._extrinsics[frame if count > 1 else 0])
