"""Tensors by name, for the pipeline and the command line."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from kinesight.core.plugins import load_plugins
from kinesight.events import tensor_kernels, tensors, viz
from kinesight.events.exponential import ExponentialSurface
from kinesight.events.grid import Grid, Tensor
from kinesight.events.voxels import voxel_grid
from kinesight.settings import SettingsError
from kinesight.settings.events import EventSettings
from kinesight_drivers.events.layout import Events

Builder = Callable[..., Any]
View = Callable[[Tensor], Any]

ENTRY_POINTS = "kinesight.preprocessing"
MAX_TENSOR_BYTES = 1 << 30


class _Recipe(NamedTuple):
    channels: int
    build: Builder
    view: View


_registered: dict[str, _Recipe] = {}


def _built_in(settings: EventSettings) -> dict[str, _Recipe]:
    scaled: dict[str, Any] = {"max_incr_per_pixel": settings.max_incr_per_pixel}
    split: dict[str, Any] = {"split_polarity": settings.split_polarity}
    return {
        "histo": _Recipe(2, partial(tensors.histo, **scaled), viz.viz_histo),
        "diff": _Recipe(1, partial(tensors.diff, **scaled), viz.viz_diff),
        "timesurface": _Recipe(
            2, partial(tensors.timesurface, normed=settings.normed), viz.viz_timesurface
        ),
        "exponential_surface": _Recipe(
            2, ExponentialSurface(1000 * settings.tau_ms), viz.viz_timesurface
        ),
        "event_cube": _Recipe(
            settings.micro_bins * (1 + settings.split_polarity),
            partial(tensors.event_cube, **scaled, **split),
            partial(viz.viz_event_cube_rgb, **split),
        ),
        "voxel_grid": _Recipe(1, voxel_grid, viz.viz_diff),
        "binary_frame": _Recipe(2, tensors.binary_frame, viz.viz_histo),
    }


def get_preprocess_function_names() -> list[str]:
    return [*_built_in(EventSettings.of()), *_registered]


def register_new_preprocessing(
    name: str, n_input_channels: int, function: Builder, viz_function: View | None = None
) -> None:
    """Make `function` the tensor called `name`; registering a name again replaces it.

    It is called as the built-in tensors are, with a cleared array and with events that have been
    checked against it. `viz_function` draws one time bin, `[c, h, w]`.
    """
    if not isinstance(name, str) or not name or name in _built_in(EventSettings.of()):
        raise ValueError(f"{name!r} cannot name a new tensor: it is taken, or is no name")
    if not isinstance(n_input_channels, int | np.integer) or n_input_channels < 1:
        raise ValueError(f"n_input_channels must be 1 or more, not {n_input_channels!r}")
    if not callable(function) or not (viz_function is None or callable(viz_function)):
        raise ValueError(f"{name} needs a function to build it, and may have one to draw it")
    usual_view = viz.viz_histo if n_input_channels == 2 else lambda im: viz.viz_diff(im.sum(axis=0))
    build = partial(_call_checked, name, function)
    _registered[name] = _Recipe(int(n_input_channels), build, viz_function or usual_view)


def _call_checked(
    name: str, function: Builder, events: Events, out: Tensor, total_us: int, shift: int
) -> None:
    # A function compiled with numba checks no bounds of its own.
    Grid.of(name, out, total_us, shift).apply(tensor_kernels.check, events)
    options = {"total_tbins_delta_t": total_us, "downsampling_factor": shift, "reset": True}
    parameters = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    places = sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) - 2
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    by_name = {each.name for each in parameters}
    keywords = {key: options[key] for key in list(options)[places:] if takes_any or key in by_name}
    if shift and places < 2 and "downsampling_factor" not in keywords:
        raise SettingsError(f"{name} takes no downsampling_factor")
    out[...] = 0
    function(events, out, *list(options.values())[:places], **keywords)


def _find(name: str, settings: EventSettings) -> _Recipe:
    load_plugins(settings.plugins)
    built_in = _built_in(settings)
    if name not in built_in and name not in _registered:
        load_plugins(entry.module for entry in metadata.entry_points(group=ENTRY_POINTS))
    if recipe := built_in.get(name) or _registered.get(name):
        return recipe
    raise SettingsError(
        f"unknown tensor {name!r}: use one of {', '.join(get_preprocess_function_names())}, "
        "or name the file that registers it with --plugins"
    )


class TensorMaker:
    """The tensor that the settings ask for, over the consecutive windows of one sensor."""

    def __init__(self, name: str, width: int, height: int, settings: EventSettings) -> None:
        self._recipe = recipe = _find(name, settings)
        self._shift = shift = settings.downsampling
        self.dtype = np.dtype(settings.tensor_dtype)
        self.shape = (
            settings.tensor_bins,
            recipe.channels,
            -(-height >> shift),
            -(-width >> shift),
        )
        if (size := self.dtype.itemsize * int(np.prod(self.shape))) > MAX_TENSOR_BYTES:
            raise SettingsError(
                f"a {list(self.shape)} tensor takes {size >> 20} MB, and the limit is "
                f"{MAX_TENSOR_BYTES >> 20}: use fewer bins, or downsampling"
            )
        self.options: dict[str, Any] = getattr(recipe.build, "keywords", {})
        """What the settings pass to the builder, beyond its usual arguments."""
        if isinstance(recipe.build, ExponentialSurface):
            self.options = {"tau_us": recipe.build.tau_us}
        for key in ("max_incr_per_pixel", "normed"):
            if getattr(settings, key) and key not in self.options:
                raise SettingsError(f"{key} does not apply to {name}")

    def __call__(self, events: Events, window_us: int) -> Tensor:
        """A new tensor from events whose times count from the window's start."""
        tensor = np.empty(self.shape, self.dtype)
        self._recipe.build(events, tensor, window_us, self._shift)
        return tensor

    def skip(self, duration_us: int) -> None:
        """Let time pass with no window."""
        if isinstance(self._recipe.build, ExponentialSurface):
            self._recipe.build.skip(duration_us)

    def draw(self, tensor: Tensor) -> viz.Pixels:
        """The last time bin in RGB."""
        picture = np.asarray(self._recipe.view(tensor[-1]))
        picture = np.repeat(picture[..., None], 3, axis=2) if picture.ndim == 2 else picture
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            raise ValueError(
                f"a tensor's view returns uint8 [h, w] or [h, w, 3], "
                f"not {picture.dtype} {list(picture.shape)}"
            )
        return np.ascontiguousarray(picture)
