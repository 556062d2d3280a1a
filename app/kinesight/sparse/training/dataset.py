"""What the training loop asks of data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from kinesight.settings.sparse import TrainSettings
from kinesight.sparse.keys import Integers
from kinesight.sparse.model import Encoding, Model
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.training.metrics import Scores


class Encoded(NamedTuple):
    tensor: SparseTensor
    labels: Integers
    """One for each row of the network's output."""


class Example(ABC):
    draws: int = 1
    """How often an epoch uses it."""

    @abstractmethod
    def draw(self, rng: Generator, augment: bool) -> Encoded:
        """The input for one step of training."""

    @abstractmethod
    def score(self, model: Model, scores: Scores) -> None:
        """Add the model's answer, by the same calls that the pipeline makes."""


@dataclass(frozen=True)
class Dataset:
    settings: TrainSettings
    """The settings that the data was read with."""
    encoding: Encoding
    classes: tuple[str, ...]
    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]


def evaluate(model: Model, examples: Sequence[Example]) -> Scores:
    scores = Scores(len(model.classes))
    for example in examples:
        example.score(model, scores)
    return scores
