"""Training, which needs the `torch` extra."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.sparse.training.dataset import Dataset, evaluate
    from kinesight.sparse.training.folders import read_dataset
    from kinesight.sparse.training.loop import Epoch, Trainer
    from kinesight.sparse.training.metrics import Scores

__all__ = ["Dataset", "Epoch", "Scores", "Trainer", "evaluate", "read_dataset"]

__getattr__ = lazy_exports(
    __name__,
    {
        "dataset": ["Dataset", "evaluate"],
        "folders": ["read_dataset"],
        "loop": ["Epoch", "Trainer"],
        "metrics": ["Scores"],
    },
)
