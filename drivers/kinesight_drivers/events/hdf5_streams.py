"""Where the events are in an HDF5 file, and what the file says about them."""

import posixpath
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import h5py
import numpy as np

from kinesight_drivers.events.columns import Layout, layout_by_names
from kinesight_drivers.events.file import find_size
from kinesight_drivers.events.table import is_table

_USUAL_PLACES = ("CD/events", "events", "/")


def find_streams(file: Any) -> list[str]:
    """The paths of the groups of four columns, and of the tables of events."""
    for place in _USUAL_PLACES:
        node = file.get(place)
        if isinstance(node, h5py.Dataset) or (node and column_names(node)):
            return [place]
    found: list[str] = []
    is_alone = len(file) == 1

    def note(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            if node.shape and is_table(name, node, is_alone and "/" not in name):
                found.append(name)
        elif isinstance(node, h5py.Group):
            with suppress(ValueError):  # two datasets that could be the same column
                found.extend([name] if column_names(node) else [])

    file.visititems(note)
    return found


def column_names(group: Any) -> tuple[Layout, dict[str, str]] | None:
    """The layout of a group with a dataset for each column, and the path of each."""
    if len(group) < 4:
        return None
    names = [name for name in group if isinstance(group.get(name), h5py.Dataset)]
    if layout := layout_by_names(names):
        return layout, {
            role: posixpath.join(group.name, names[i]) for role, i in layout.places.items()
        }
    return None


def surroundings(file: Any, stream: str) -> list[Any]:
    """The stream's own group or dataset, and the groups that hold it, the nearest first."""
    path = PurePosixPath("/", stream)
    return [file[str(place)] for place in (path, *path.parents)]


def nearest(nodes: list[Any], name: str) -> Any:
    groups = (node for node in nodes if isinstance(node, h5py.Group))
    found = (group.get(name) for group in groups if name in group)
    return next((each for each in found if isinstance(each, h5py.Dataset)), None)


def stated_size(nodes: list[Any]) -> tuple[int, int] | None:
    for node in nodes:
        notes = "\n".join(f"{key} {_text(value)}" for key, value in node.attrs.items())
        if size := find_size(notes):
            return size
        if np.shape(sides := node.attrs.get("sensor_resolution")) == (2,):  # event_utils
            return int(sides[1]), int(sides[0])
    if getattr(sides := nearest(nodes, "calib/resolution"), "shape", None) == (2,):  # M3ED
        return int(sides[0]), int(sides[1])
    if getattr(frames := nearest(nodes, "image_raw"), "ndim", 0) == 3:  # MVSEC
        return frames.shape[2], frames.shape[1]
    width, height = nearest(nodes, "width"), nearest(nodes, "height")
    if all(each is not None and each.shape == () for each in (width, height)):
        return int(width[()]), int(height[()])
    return None


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
