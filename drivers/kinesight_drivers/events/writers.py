"""Writing events as DAT, NPY, HDF5 or CSV. What a format cannot give back exactly is refused."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy_format

from kinesight_drivers.events import dat
from kinesight_drivers.events.file import BLOCK_EVENTS
from kinesight_drivers.events.layout import EVENT_DTYPE, Events, as_words

Size: TypeAlias = tuple[int, int] | None
Writer: TypeAlias = Callable[[Path, Iterable[Events], Size], None]

_DAT_MAX_COORDINATE = (1 << 14) - 1
_NPY_HEADER_BYTES = 256


def write_dat(path: Path, blocks: Iterable[Events], size: Size) -> None:
    header = "% Data file containing CD events.\n% Version 2\n"
    if size:
        header += f"% Width {size[0]}\n% Height {size[1]}\n"
    previous_us = None
    with path.open("wb") as file:
        file.write(header.encode() + bytes([dat.CD_TYPE, dat.EVENT_BYTES]))
        for events in filter(len, blocks):
            x, y, p, t = (events[name].astype(np.int64) for name in "xypt")
            _check_dat(x, y, t, previous_us)
            previous_us = int(t[-1])
            file.write((t & 0xFFFFFFFF | x << 32 | y << 46 | p << 60).data)


def _check_dat(x: Any, y: Any, t: Any, previous_us: int | None) -> None:
    steps = np.diff(t, prepend=t[0] if previous_us is None else previous_us)
    back = steps < 0
    laps = t >> 32
    if max(x.max(), y.max()) > _DAT_MAX_COORDINATE:
        problem = f"coordinates above {_DAT_MAX_COORDINATE}"
    elif previous_us is None and laps[0]:
        problem = f"a first time of {t[0]} us, outside its clock of 71 minutes"
    elif steps.max() >= dat.CLOCK_PERIOD_US - dat.MAX_STEP_BACK_US:
        problem = "a gap of over 70 minutes"
    elif steps.min() < -dat.MAX_STEP_BACK_US or (laps[back] != (t - steps)[back] >> 32).any():
        problem = "times that run backwards this far"
    else:
        return
    raise ValueError(f"DAT cannot hold {problem}: write .h5, .npy or .csv")


def write_npy(path: Path, blocks: Iterable[Events], size: Size) -> None:
    count = 0
    with path.open("wb") as file:
        file.seek(_NPY_HEADER_BYTES)
        for events in blocks:
            words = as_words(events) & np.array([(1 << 48) - 1, -1])  # no stray padding
            file.write(words.data)
            count += len(events)
        # The header is a Python literal, so NumPy passes over a comment after it.
        fields = {"descr": EVENT_DTYPE.descr, "fortran_order": False, "shape": (count,)}
        text = repr(fields) + (f" # geometry {size[0]}x{size[1]}" if size else "")
        magic = npy_format.magic(1, 0)
        length = _NPY_HEADER_BYTES - len(magic) - 2
        file.seek(0)
        file.write(magic + length.to_bytes(2, "little") + text.ljust(length - 1).encode() + b"\n")


def write_csv(
    path: Path, blocks: Iterable[Events], size: Size, fields: Iterable[str] = "xypt"
) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write(",".join(fields) + "\n")
        line = ",".join("%d" for _ in fields) + "\n"
        for events in blocks:
            for start in range(0, len(events), BLOCK_EVENTS):
                rows = events[start : start + BLOCK_EVENTS]
                values = np.stack([rows[name] for name in fields], axis=1)
                file.write(line * len(rows) % tuple(values.reshape(-1).tolist()))


def write_hdf5(path: Path, blocks: Iterable[Events], size: Size) -> None:
    """DSEC's layout, with deflate so that any HDF5 library reads it."""
    import h5py

    from kinesight_drivers.events import hdf5

    with h5py.File(path, "w") as file:
        file.attrs[hdf5.VERSION_KEY] = hdf5.VERSION
        if size:
            file.attrs["geometry"] = f"{size[0]}x{size[1]}"
        file["t_offset"] = np.int64(0)
        columns = {
            name: file.create_dataset(
                f"events/{name}",
                (0,),
                dtype,
                maxshape=(None,),
                chunks=(BLOCK_EVENTS,),
                compression="gzip",
                compression_opts=1,
                shuffle=True,
            )
            for name, dtype in {"x": "<u2", "y": "<u2", "p": "u1", "t": "<i8"}.items()
        }
        for events in filter(len, blocks):
            for name, column in columns.items():
                column.resize(len(column) + len(events), axis=0)
                column[-len(events) :] = events[name].astype(column.dtype)


def add_hdf5_triggers(path: Path, triggers: Events) -> None:
    import h5py

    from kinesight_drivers.events import hdf5

    with h5py.File(path, "r+") as file:
        file.create_dataset(hdf5.TRIGGERS, data=triggers, compression="gzip")


WRITERS: dict[str, Writer] = {
    ".dat": write_dat,
    ".npy": write_npy,
    ".h5": write_hdf5,
    ".hdf5": write_hdf5,
    ".csv": write_csv,
}
