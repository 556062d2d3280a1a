"""The five nodes as plain functions. Sizes are read from the inputs; nothing is converted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kinesight_drivers.frontend.choice import resolve_driver
from kinesight_drivers.frontend.contract import Array, Driver, Input, describe, options_for
from kinesight_drivers.frontend.options import (
    FeatureHistogramOptions,
    GriderFastOptions,
    MetoakDepthOptions,
    Options,
    TrackDescriptorOptions,
    TrackKLTOptions,
)


def feature_histogram(*inputs: Input, driver: str | Driver = "auto", **options: Any) -> Array:
    """uint8 images `[B, H, W]` to int32 counts `[B, 256]`."""
    return _run(FeatureHistogramOptions, inputs, driver, options)[0]


def grider_fast(*inputs: Input, driver: str | Driver = "auto", **options: Any) -> Array:
    """uint8 images `[B, H, W]` to packed corners `[B, 1 + 3 * max_features]`."""
    return _run(GriderFastOptions, inputs, driver, options)[0]


def track_descriptor(
    *inputs: Input, driver: str | Driver = "auto", **options: Any
) -> tuple[Array, ...]:
    """uint8 images `[B, H, W]` to packed corners and int32 descriptors `[B, max_features, 8]`."""
    return _run(TrackDescriptorOptions, inputs, driver, options)


def track_klt(*inputs: Input, driver: str | Driver = "auto", **options: Any) -> tuple[Array, ...]:
    """Previous and current uint8 images `[B, H, W]` and int32 seeds `[B, N, 2]`, x first.

    Returns float32 points `[B, N, 2]` and int32 status `[B, N, 1]`; then packed corners with
    `detect_new_features`, and float32 residuals `[B, N, 1]` with `publish_error`.
    """
    return _run(TrackKLTOptions, inputs, driver, options)


def metoak_depth(
    *inputs: Input, driver: str | Driver = "auto", **options: Any
) -> tuple[Array, ...]:
    """`y_src, u_src, v_src, disp_src, bf_mm_src, proj_src` to RGB, depth in mm and XYZ in m."""
    return _run(MetoakDepthOptions, inputs, driver, options)


def unpack_features(packed: Array) -> list[Array]:
    """For each batch item, a view `[count, 3]` of the x, y and score of its corners."""
    is_array = isinstance(packed, np.ndarray) and packed.dtype == np.int32
    if not (is_array and packed.ndim == 2 and packed.shape[1] % 3 == 1):
        raise ValueError(f"packed features are int32 [B, 1 + 3 * capacity], not {describe(packed)}")
    if not all(0 <= count <= packed.shape[1] // 3 for count in packed[:, 0].tolist()):
        raise ValueError(f"packed features claim counts of {packed[:, 0]}, beyond their capacity")
    return [row[1 : 1 + 3 * row[0]].reshape(-1, 3) for row in packed]


def _run(
    kind: type[Options], inputs: Sequence[Input], driver: str | Driver, given: dict[str, Any]
) -> tuple[Array, ...]:
    return resolve_driver(driver).run(options_for(kind, inputs, given), inputs)
