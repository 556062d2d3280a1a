"""Training, which needs the `torch` extra."""

from kinesight._lazy import lazy_exports

_EXPORTS = {
    "dataset": ["Dataset", "evaluate"],
    "folders": ["read_dataset"],
    "loop": ["Epoch", "Trainer"],
    "metrics": ["Scores"],
}
__getattr__ = lazy_exports(__name__, _EXPORTS)
