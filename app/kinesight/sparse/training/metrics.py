"""Accuracy, mean accuracy and mean intersection over union."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Scores:
    """Accumulates a confusion matrix. The means are over the classes that occur in the truth."""

    def __init__(self, classes: int) -> None:
        self.confusion = np.zeros((classes, classes), np.int64)
        """A row for each true class, and a column for each prediction."""
        self.unanswered = np.zeros(classes, np.int64)
        """For each true class, how often there was no label. That counts as wrong."""

    def add(self, truth: ArrayLike, predicted: ArrayLike) -> None:
        """A negative true label, such as the ignore label, counts nowhere.

        A negative prediction is no answer.
        """
        truth, predicted = np.asarray(truth), np.asarray(predicted)
        missed = truth[(truth >= 0) & (predicted < 0)]
        self.unanswered += np.bincount(missed, minlength=len(self.unanswered))
        counted = (truth >= 0) & (predicted >= 0)
        cells = np.ravel_multi_index((truth[counted], predicted[counted]), self.confusion.shape)
        self.confusion += np.bincount(cells, minlength=self.confusion.size).reshape(
            self.confusion.shape
        )

    @property
    def count(self) -> int:
        return int(self._truths.sum())

    @property
    def _truths(self) -> NDArray[np.int64]:
        return np.asarray(self.confusion.sum(axis=1) + self.unanswered)

    @property
    def null_share(self) -> float:
        return float(self.unanswered.sum() / max(self.count, 1))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / max(self.count, 1))

    @property
    def iou(self) -> NDArray[np.float64]:
        """For each class; NaN for one that is not in the truth."""
        right = self.confusion.diagonal()
        return self._share_of(self.confusion.sum(axis=0) + self._truths - right)

    @property
    def mean_iou(self) -> float:
        return float(np.nanmean(self.iou)) if self.count else 0.0

    @property
    def mean_accuracy(self) -> float:
        return float(np.nanmean(self._share_of(self._truths))) if self.count else 0.0

    def _share_of(self, totals: NDArray[np.int64]) -> NDArray[np.float64]:
        present = self._truths > 0
        return np.where(present, self.confusion.diagonal() / np.maximum(totals, 1), np.nan)

    def summary(self) -> dict[str, float]:
        names = ("count", "accuracy", "mean_accuracy", "mean_iou", "null_share")
        return {name: round(getattr(self, name), 4) for name in names}

    def __str__(self) -> str:
        null = f" (null {self.null_share:.1%})" if self.null_share else ""
        means = f"mAcc {self.mean_accuracy:.1%}, mIoU {self.mean_iou:.1%}"
        return f"accuracy {self.accuracy:.1%}{null}, {means}"
