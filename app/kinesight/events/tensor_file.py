"""A whole recording as tensors in one HDF5 file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
from isal import isal_zlib

from kinesight.core.files import atomic_path, check_output, readable_name
from kinesight.events.processing import noise_filters
from kinesight.events.registry import TensorMaker
from kinesight.events.windows import Windows, open_reader, shifted, span_us
from kinesight.settings.events import EventSettings
from kinesight.settings.output import refuse_if_private
from kinesight_drivers.event_suffixes import HDF5_SUFFIXES

VERSION = 1
MAX_ROWS = 1 << 31


def write_tensors(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: EventSettings | None = None,
    *,
    start_s: float = 0,
    end_s: float | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> tuple[int, ...]:
    """Write the dataset `data`, `[time bins, c, h, w]`, and return its shape.

    The tensor is `histo` unless the settings name another. Windows run from `start_s` into the
    recording until its last event, or until one reaches `end_s`. `progress` is told the part done.
    """
    refuse_if_private(settings, f"{out} would hold events")
    settings = EventSettings.of(settings, **options)
    path, out = Path(path), Path(out)
    if out.suffix.lower() not in HDF5_SUFFIXES:
        raise ValueError(f"{out}: tensors are written to .h5 or .hdf5")
    check_output(out, [path])
    window_us, name = round(1000 * settings.window_ms), settings.tensor or "histo"
    with open_reader(path, settings) as reader:
        height, width = reader.get_size()
        maker = TensorMaker(name, width, height, settings)
        filters = noise_filters(settings, width, height)
        windows = Windows.from_second(reader, start_s, window_us)
        origin_us = reader.current_time
        bins, *bin_shape = maker.shape
        length_us = span_us(start_s, end_s)
        limit = length_us and -(-length_us // window_us)

        with atomic_path(out) as partial, h5py.File(partial, "w") as file:
            data = file.create_dataset(
                "data",
                (0, *bin_shape),
                maker.dtype,
                maxshape=(None, *bin_shape),
                chunks=(1, *bin_shape),
                compression="gzip",
                compression_opts=1,
            )
            for number, start_us, _, events in windows:
                if limit is not None and number >= limit:
                    data.resize(limit * bins, axis=0)
                    break
                if (number + 1) * bins > MAX_ROWS:
                    raise ValueError(
                        f"{path}: the gap before the event at {start_us} us is too "
                        "long to store: that time may be wrong, and --end leaves it out"
                    )
                is_silent = not len(events)
                for keep in filters:
                    events = keep(events)
                tensor = maker(shifted(events, -start_us), window_us)
                data.resize((number + 1) * bins, axis=0)
                if is_silent and not tensor.any():
                    windows.skip_silence()  # rows that are never written read as 0
                else:
                    for row, plane in enumerate(tensor, number * bins):
                        data.id.write_direct_chunk(
                            (row, 0, 0, 0), isal_zlib.compress(plane.data, 1)
                        )
                if progress:
                    progress(reader.progress)

            parameters = {
                "kinesight_tensors_version": VERSION,
                "source": readable_name(Path(path.name)),
                "tensor": name,
                "start_us": origin_us,
                "window_us": window_us,
                "bins_per_window": bins,
                "delta_t": window_us / bins,
                "downsampling_factor": settings.downsampling,
                "event_input_width": width,
                "event_input_height": height,
                "denoise_ms": settings.denoise_ms,
                "hot_pixel_hz": settings.hot_pixel_hz,
                **maker.options,
            }
            data.attrs.update(
                {key: value for key, value in parameters.items() if value is not None}
            )
            return tuple(data.shape)
