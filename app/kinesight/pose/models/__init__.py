"""The pose models. A `PoseModel` in a file added here is tried on the file that `model` names."""

from typing import TypeVar

from kinesight.pose.model import Model
from kinesight_drivers.registry import Registry

MODELS: Registry[type[Model]] = Registry(__name__)

_Class = TypeVar("_Class", bound=type[Model])


def register_model(model: _Class) -> _Class:
    """A decorator that lets the `model` setting take the files of a `PoseModel` subclass."""
    MODELS.add(model, Model)
    return model
