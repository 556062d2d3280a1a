"""Pictures of one time bin of a tensor. Every `viz_*` returns uint8 RGB `[h, w, 3]`."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_OFF, _NOTHING, _ON = (70, 150, 255), (18, 20, 28), (255, 240, 215)
_SIGNED_COLOURS = np.stack(
    [
        np.interp(np.arange(256), (0, 127, 254), channel)
        for channel in zip(_OFF, _NOTHING, _ON, strict=True)
    ],
    axis=-1,
).astype(np.uint8)[:, None]


def filter_outliers(input_val: NDArray[Any], num_std: float = 2) -> NDArray[Any]:
    """A copy, clipped to `num_std` standard deviations around the mean."""
    mean, spread = np.mean(input_val, dtype=np.float64), np.std(input_val, dtype=np.float64)
    clipped: NDArray[Any] = np.clip(
        input_val, float(mean - num_std * spread), float(mean + num_std * spread)
    )
    return clipped


def viz_diff(im: NDArray[Any]) -> Pixels:
    """On events light and off events blue, from `[h, w]`, `[1, h, w]` or two polarities."""
    planes = _planes(im, "viz_diff", (1, 2))
    signed = planes[0] if len(planes) == 1 else planes[1] - planes[0]
    levels = np.full(signed.size, 127, np.uint8)
    lit, brightness = _brightness(signed)
    levels[lit] = np.rint(127 + 127 * brightness)
    return cast(Pixels, cv2.applyColorMap(levels.reshape(signed.shape), _SIGNED_COLOURS))


def viz_histo(im: NDArray[Any]) -> Pixels:
    """The difference between the two polarities of `[2, h, w]`."""
    return viz_diff(_planes(im, "viz_histo", (2,)))


def viz_timesurface(im: NDArray[Any]) -> Pixels:
    """Black (old or never) through red to yellow (newest), from `[h, w]` or any `[c, h, w]`."""
    latest = _planes(im, "viz_timesurface").max(axis=0).clip(0)
    levels = np.rint(latest * (255 / (float(latest.max()) or 1))).astype(np.uint8)
    coloured = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
    return cast(Pixels, cv2.cvtColor(coloured, cv2.COLOR_BGR2RGB))


def viz_event_cube_rgb(im: NDArray[Any], split_polarity: bool = True) -> Pixels:
    """The on events of `[c, h, w]`: early micro bins red, middle ones green and late ones blue."""
    planes = _planes(im, "viz_event_cube_rgb")
    if split_polarity and len(planes) % 2:
        raise ValueError(f"{len(planes)} channels are not two polarities: set split_polarity=False")
    planes = planes[1::2] if split_polarity else planes.clip(0)
    edges = [(len(planes) * i // 3, -(-len(planes) * (i + 1) // 3)) for i in range(3)]
    thirds = np.stack([planes[start:stop].mean(axis=0) for start, stop in edges], axis=-1)
    picture = np.zeros(thirds.size, np.uint8)
    lit, brightness = _brightness(thirds)
    picture[lit] = np.rint(255 * brightness.clip(0))
    return picture.reshape(thirds.shape)


def _planes(im: NDArray[Any], name: str, channels: tuple[int, ...] = ()) -> NDArray[np.float32]:
    planes = np.asarray(im, np.float32)
    planes = planes[None] if planes.ndim == 2 else planes
    if planes.ndim != 3 or not planes.size or (channels and len(planes) not in channels):
        wanted = " or ".join(map(str, channels)) or "c"
        raise ValueError(f"{name} draws one time bin, [{wanted}, h, w], not {list(np.shape(im))}")
    return planes


def _brightness(values: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The nonzero cells, and their values scaled to between -1 and 1.

    The scale comes from those cells alone, and a root keeps single events visible, so neither an
    empty scene nor a hot pixel darkens the picture.
    """
    lit = np.flatnonzero(values != 0)
    signed = np.nan_to_num(values.reshape(-1)[lit])
    sizes = np.abs(signed)
    full = float(np.percentile(sizes, 98)) if len(lit) else 0
    return lit, np.sign(signed) * np.sqrt(np.minimum(sizes / (full or 1), 1))
