"""Momentum SGD on the poly schedule, with checkpoints."""

import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from kinesight.settings.sparse import DATA_KEYS, TrainSettings
from kinesight.sparse.layers import BatchNorm
from kinesight.sparse.model import CrfShape, Description, Model, OpenSet, read_file, write_file
from kinesight.sparse.module import TorchModule
from kinesight.sparse.tensor import SparseTensor
from kinesight.sparse.threads import set_threads
from kinesight.sparse.training.dataset import Dataset, Encoded, evaluate
from kinesight.sparse.training.event_examples import EventExample
from kinesight.sparse.training.metrics import Scores
from kinesight.sparse.training.outliers import OUTLIER_SHARE, Outlier, noise_labels
from kinesight.sparse.voxels import IGNORE_LABEL

MOMENTUM = 0.9
POLY_POWER = 0.9
_MAX_GRADIENT_NORM = 5.0
_VALIDATIONS = 5
_CRF = CrfShape(steps=3, space_cell=2, colour_cell=0.25)


class Epoch(NamedTuple):
    number: int
    loss: float
    validation: Scores | None
    """After each fifth of the epochs, if there are examples to validate on."""


class Trainer:
    """Trains the network that suits a data set. Settings add to those that it was read with.

    Each epoch's randomness comes from the seed and its number, so a resumed run ends with the
    weights of one that was never stopped.
    """

    def __init__(
        self, data: Dataset, settings: TrainSettings | None = None, **options: Any
    ) -> None:
        given = settings.model_dump(exclude_unset=True) if settings else {}
        self.data, self.settings = data, TrainSettings.of(data.settings, **given | options)
        self.settings.check_suits(data.encoding.kind)
        for key in ("holdout", *DATA_KEYS.get(data.encoding.kind, ())):
            if getattr(self.settings, key) != getattr(data.settings, key):
                raise ValueError(f"{key} acts as the data is read: give it to read_dataset")
        self._draws = [example for example in data.train for _ in range(example.draws)]
        if not self._draws:
            raise ValueError("there are no examples to train on")
        open_set = None
        if real := [example for example in data.train if isinstance(example, EventExample)]:
            noise = noise_labels(real)
            open_set = OpenSet(noise_classes=tuple(data.classes[label] for label in sorted(noise)))
            shaped = [example for example in real if example.label not in noise]
            self._draws += [Outlier(shaped, len(data.classes))] * round(OUTLIER_SHARE * len(shaped))
        self._description = Description(
            encoding=data.encoding,
            classes=data.classes,
            open_set=open_set,
            crf=_CRF if self.settings.crf else None,
            **self.settings.model_dump(include={"widths", "blocks", "decoder_widths", "kernel"}),
        )
        batch_size = self.settings.batch_size or (2 if data.encoding.kind == "clouds" else 16)
        self.steps_per_epoch = math.ceil(len(self._draws) / batch_size)
        self.epochs_done = 0
        network = self._description.build(self.settings.seed)
        # Choose the momentum so that even in a short run, the final batch norm statistics come from
        # its last tenth.
        last_steps = max(self.settings.epochs * self.steps_per_epoch / 10, 1)
        for _, layer in network.walk():
            if isinstance(layer, BatchNorm):
                layer.momentum = max(layer.momentum, 1 / last_steps)
        self._module = TorchModule(network)
        self._module.to(_device(self.settings.device))
        self._optimiser = torch.optim.SGD(
            self._module.parameters(),
            self.settings.learning_rate,
            MOMENTUM,
            weight_decay=self.settings.weight_decay,
        )

    def model(self) -> Model:
        """The network as it is now, on NumPy."""
        return Model(self._description, self._module.export())

    def fit(self) -> Model:
        for _ in self.epochs():
            pass
        return self.model()

    def epochs(self, on_step: Callable[[], None] = lambda: None) -> Iterator[Epoch]:
        """Run the epochs that are left, yielding after each."""
        total = self.settings.epochs
        while self.epochs_done < total:
            with _limit_threads(self.settings.threads):
                loss = self._run_epoch(on_step)
                self.epochs_done += 1
                due = self.epochs_done * _VALIDATIONS % total < _VALIDATIONS
                validation = self.data.validation if due else ()
                scores = evaluate(self.model(), validation) if validation else None
            yield Epoch(self.epochs_done, loss, scores)

    def _run_epoch(self, on_step: Callable[[], None]) -> float:
        rng = np.random.default_rng([self.settings.seed, self.epochs_done])
        # Batches of nearly equal size: a small last one would upset batch norm.
        batches = np.array_split(rng.permutation(len(self._draws)), self.steps_per_epoch)
        losses = []
        for step, batch in enumerate(batches, self.epochs_done * self.steps_per_epoch):
            left = 1 - step / (self.settings.epochs * self.steps_per_epoch)
            self._optimiser.param_groups[0]["lr"] = self.settings.learning_rate * left**POLY_POWER
            drawn = [self._draws[index].draw(rng, self.settings.augment) for index in batch]
            if useful := [each for each in drawn if len(each.tensor) and (each.labels >= 0).any()]:
                losses.append(self._step(useful))
            on_step()
        if not losses:
            raise ValueError("nothing in the training data has a label of one of the classes")
        return float(np.mean(losses))

    def _step(self, batch: Sequence[Encoded]) -> float:
        scores = self._module(SparseTensor.batch([each.tensor for each in batch])).features
        labels = torch.from_numpy(np.concatenate([each.labels for each in batch]))
        loss = torch.nn.functional.cross_entropy(
            scores, labels.to(scores.device), ignore_index=IGNORE_LABEL
        )
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        norm = torch.nn.utils.clip_grad_norm_(self._module.parameters(), _MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            raise RuntimeError("training diverged: try a lower learning rate")
        self._optimiser.step()
        return loss.item()

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        tensors = dict(self._module.state_dict())
        for name, parameter in self._module.named_parameters():
            tensors[f"momentum/{name}"] = self._optimiser.state[parameter]["momentum_buffer"]
        arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        state = {"epochs_done": str(self.epochs_done), "run": json.dumps(self._identity())}
        write_file(Path(path), arrays, state)

    def load_checkpoint(self, path: str | os.PathLike[str]) -> None:
        arrays, state = read_file(Path(path))
        if "run" not in state:
            raise ValueError(f"{path} is not a checkpoint")
        saved = json.loads(state["run"])
        for key, value in self._identity().items():
            if saved.get(key) != value:
                raise ValueError(f"{path} is of a run with {key} {saved.get(key)}, not {value}")
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        for name, parameter in self._module.named_parameters():
            momentum = tensors.pop(f"momentum/{name}").to(parameter.device)
            self._optimiser.state[parameter]["momentum_buffer"] = momentum
        self._module.load_state_dict(tensors)
        self.epochs_done = int(state["epochs_done"])

    def _identity(self) -> dict[str, Any]:
        """What must not change between a checkpoint and the run that resumes it."""
        return {
            **self.settings.model_dump(mode="json", exclude={"device", "threads"}),
            **self._description.model_dump(mode="json", include={"classes", "encoding"}),
            "examples": len(self._draws),
        }


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    # A torch built without CUDA raises AssertionError.
    except (AssertionError, RuntimeError) as error:
        raise RuntimeError(f"torch cannot use the device {name!r}: {error}") from None


@contextmanager
def _limit_threads(threads: int | None) -> Iterator[None]:
    """Give the cores to the numba kernels, which do most of the work.

    The idle threads of torch and BLAS spin, and would take those cores back.
    """
    for_torch, for_kernels = torch.get_num_threads(), set_threads(threads)
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(for_torch)
        set_threads(for_kernels)
