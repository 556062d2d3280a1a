"""YOLOv8, YOLO11 and YOLO26 pose models, as Ultralytics exports them or Hailo compiles them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinesight.core.poses import Poses
from kinesight.pose.decoder import logit
from kinesight.pose.model import Fitted, PoseModel
from kinesight.pose.models import register_model
from kinesight.pose.yolo.branches import Branches
from kinesight.pose.yolo.candidates import Candidates, read_cells, sort_into_levels
from kinesight.pose.yolo.voting import vote
from kinesight.settings.pose import PoseSettings
from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.inference.lengths import resized_content
from kinesight_drivers.inference.network import Tensor
from kinesight_drivers.inference.runtime import ModelFile

# Candidates do not depend on the threshold, so it is a pure filter and changes nobody's score.
_MIN_LOGIT = logit(0.01)
_MAX_CANDIDATES = 3000
_LEAST_CHANCE = 1e-6


@dataclass
class Letterboxed(Fitted):
    """A frame in the middle of the input."""

    corner: Floats
    """Where its top left corner is there."""

    def to_frame(self, points: Floats) -> Floats:
        """The labels that YOLO learns from are scaled with the picture, about the first pixel."""
        return (points - self.corner) * self.scale


@register_model
class Yolo(PoseModel):
    name = "yolo"
    version = 2
    padding = 114
    sees_large_people = True

    def __init__(self, file: ModelFile) -> None:
        def rewrite(shape: tuple[int, ...]) -> bytes:
            lengths = file.details["lengths"]
            return resized_content(file.content, lengths, (file.height, file.width), shape[:2])

        super().__init__(file._replace(rewrite=rewrite) if file.details.get("lengths") else file)
        levels = range(file.details.get("branched_levels", 0))
        self._branches = [Branches(file.arrays, level) for level in levels]

    @classmethod
    def cut(cls, content: bytes) -> ModelFile:
        from kinesight.pose.yolo.files import cut_yolo

        return cut_yolo(content)

    def prepare(self, frame: Frame, budget_px: int | None) -> Letterboxed:
        """The frame keeps its proportions, and is padded only up to a multiple of the stride."""
        file = self.file
        if file.resizable:
            width, height = self._scaled(frame, budget_px)
            columns, rows = (-(-side // file.stride) * file.stride for side in (width, height))
        else:
            columns, rows = file.width, file.height
            width, height = self._fit(frame, budget_px or columns * rows)
        left, top = (columns - width) // 2, (rows - height) // 2
        borders = top, rows - height - top, left, columns - width - left
        picture = cv2.copyMakeBorder(
            frame.resized(width, height), *borders, cv2.BORDER_CONSTANT, value=[self.padding] * 3
        )
        scale = np.array([frame.width / width, frame.height / height], np.float32)
        return Letterboxed(picture, width, height, scale, np.array([left, top], np.float32))

    def decode(self, outputs: Sequence[Tensor], fitted: Fitted, settings: PoseSettings) -> Poses:
        assert isinstance(fitted, Letterboxed)
        candidates, logits = self.candidates(outputs, fitted.picture.shape[1])
        scores, boxes, poses = vote(candidates, settings.refine_steps, settings.nms_radius)
        size = np.array([fitted.width, fitted.height], np.float32) * fitted.scale
        starts, ends = np.clip(fitted.to_frame(boxes.reshape(-1, 2, 2)), 0, size).swapaxes(0, 1)
        boxes, heatmap = np.hstack([starts, ends - starts]), _heatmap(logits, fitted)
        return Poses(fitted.to_frame(poses[..., :2]), poses[..., 2], scores, heatmap, boxes)

    def candidates(self, outputs: Sequence[Tensor], width: int) -> tuple[Candidates, list[Floats]]:
        """What each cell that sees somebody makes of them, and every stride's map of logits."""
        levels = sort_into_levels(outputs, self._branches)
        logits = [self._person_logits(level.scores) for level in levels]
        least = _MIN_LOGIT
        if sum(np.count_nonzero(each > least) for each in logits) > _MAX_CANDIDATES:
            everything = np.concatenate(logits, axis=None)
            least = float(np.partition(everything, -_MAX_CANDIDATES)[-_MAX_CANDIDATES])
        head = self.file.details.get("head", "")
        found = [
            read_cells(level, own, least, width / own.shape[1], head)
            for level, own in zip(levels, logits, strict=True)
        ]
        return Candidates(*map(np.concatenate, zip(*found, strict=True))), logits

    def _person_logits(self, scores: Tensor) -> Floats:
        details = self.file.details
        values = scores._replace(values=scores.values[..., details.get("person", 0)]).dequantised()
        if details.get("sigmoid"):
            chances = np.clip(values, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
            return np.asarray(np.log(chances / (1 - chances)), np.float32)
        return values

    def _scaled(self, frame: Frame, budget_px: int | None) -> tuple[int, int]:
        """By default the longer side is the export's, which is the scale that it was trained at."""
        file, width = self.file, frame.width * frame.pixel_aspect
        zoom = math.sqrt((budget_px or file.width * file.height) / (width * frame.height))
        longest_px = budget_px / file.stride if budget_px else max(file.width, file.height)
        zoom = min(zoom, longest_px / max(width, frame.height))
        if budget_px:  # The longer side ends on a multiple of the stride, to waste no padding.
            cells = max(1, round(zoom * max(width, frame.height) / file.stride))
            zoom = cells * file.stride / max(width, frame.height)
        return max(1, round(width * zoom)), max(1, round(frame.height * zoom))


def _heatmap(logits: Sequence[Floats], fitted: Letterboxed) -> Tensor:
    """The strongest logit of any stride, on the finest grid, without the padding."""
    rows, columns = max(each.shape for each in logits)
    nearest = cv2.INTER_NEAREST
    strongest = np.max(
        [cv2.resize(each, (columns, rows), None, 0, 0, nearest) for each in logits], 0
    )
    stride = fitted.picture.shape[1] / columns
    left, top = (int(side / stride) for side in fitted.corner)
    return Tensor(strongest[top : rows - top, left : columns - left, None])
