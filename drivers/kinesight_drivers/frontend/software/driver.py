"""The five nodes, put together from the kernels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.frontend.contract import Array, Driver
from kinesight_drivers.frontend.options import (
    FeatureHistogramOptions,
    GriderFastOptions,
    GridOptions,
    MetoakDepthOptions,
    Options,
    TrackDescriptorOptions,
    TrackKLTOptions,
)
from kinesight_drivers.frontend.software import brief, depth, fast, histogram, klt, selection
from kinesight_drivers.frontend.software.arrays import dense
from kinesight_drivers.frontend.software.pyramid import Pyramid


class SoftwareDriver(Driver):
    name = "software"

    def execute(self, options: Options, arrays: Sequence[Array]) -> tuple[Array, ...]:
        match options:
            case FeatureHistogramOptions():
                return (histogram.histograms(dense(arrays[0])),)
            case GriderFastOptions():
                return (detect(options, arrays[0], options.threshold),)
            case TrackDescriptorOptions():
                return _describe(options, dense(arrays[0]))
            case TrackKLTOptions():
                return _track(options, *arrays)
            case MetoakDepthOptions():
                return depth.i420_to_rgb(*arrays[:3]), *depth.reproject(*arrays[3:])
        raise TypeError(f"{type(options).__name__} is not the options of a node")

    def follow(
        self,
        previous: Pyramid,
        current: Pyramid,
        seeds: NDArray[np.float32],
        options: TrackKLTOptions,
        guess_px: NDArray[np.float32] | None = None,
        refine: bool = False,
    ) -> tuple[Array, Array]:
        return klt.track(previous, current, seeds, options, guess_px, refine)[:2]


def detect(
    options: GridOptions, images: Array, threshold: int, border_px: int = fast.RADIUS_PX
) -> Array:
    """The packed corners of `[batch, height, width]` images of any size."""
    batch, height, width = images.shape
    packed = np.zeros((batch, 1 + 3 * options.max_features), np.int32)
    for item in range(batch):
        packed[item, 0] = selection.select(
            fast.find_corners(images[item], threshold, border_px),
            width,
            height,
            options.grid_x,
            options.grid_y,
            options.min_px_dist,
            packed[item, 1:].reshape(-1, 3),
        )
    return packed


def _describe(options: TrackDescriptorOptions, images: Array) -> tuple[Array, Array]:
    packed = detect(options, images, options.threshold, brief.PATCH_RADIUS_PX)
    descriptors = np.zeros(options.outputs[1].shape, np.int32)
    for item in range(options.batch_size):
        corners = packed[item, 1:].reshape(-1, 3)[: packed[item, 0]]
        brief.describe(images[item], corners, descriptors[item])
    return packed, descriptors


def _track(
    options: TrackKLTOptions, previous: Array, current: Array, seeds: Array
) -> tuple[Array, ...]:
    items = [
        klt.track(
            Pyramid(previous[item], options.max_level),
            Pyramid(current[item], options.max_level),
            seeds[item],
            options,
        )
        for item in range(options.batch_size)
    ]
    *outputs, error = map(np.array, zip(*items, strict=True))
    if options.detect_new_features:
        outputs.append(detect(options, current, options.fast_threshold))
    if options.publish_error:
        outputs.append(error)
    return tuple(outputs)
