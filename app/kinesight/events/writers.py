"""Saving events, and converting recordings. A failure leaves the output as it was."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from kinesight.core.files import atomic_path, check_output
from kinesight.events.reader import EventReader
from kinesight.events.windows import open_reader
from kinesight.settings.events import EventSettings
from kinesight.settings.output import refuse_if_private
from kinesight_drivers.event_suffixes import HDF5_SUFFIXES, WRITTEN_SUFFIXES
from kinesight_drivers.events.layout import (
    Events,
    as_words,
    check_fields,
    from_words,
    join,
    make_events,
)
from kinesight_drivers.events.writers import CsvWriter, open_writer

log = logging.getLogger(__name__)


def write_events(
    path: str | os.PathLike[str], events: Events, size: tuple[int, int] | None = None
) -> None:
    """Save events as .dat, .npy, .h5 or .csv, with the sensor's (width, height) if it is known."""
    path = Path(path)
    _check_suffix(path)
    check_fields(events)
    checked = make_events(*(events[name] for name in "xypt"))
    with atomic_path(path) as partial, closing(open_writer(partial, size)) as writer:
        writer.write(checked)


def convert_events(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: EventSettings | None = None,
    *,
    sort: bool = False,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> int:
    """Copy every event into another format, and return how many. Only `sort` needs them in memory.

    Triggers go into an HDF5 output, and beside any other as `NAME.triggers.csv`.
    """
    refuse_if_private(settings, f"{out} would hold events")
    path, out = Path(path), Path(out)
    _check_suffix(out)
    check_output(out, [path])
    count = 0

    def blocks(reader: EventReader) -> Iterator[Events]:
        nonlocal count
        for events in reader:
            count += len(events)
            if progress:
                progress(reader.progress)
            yield events

    settings = EventSettings.of(settings, **options)
    with open_reader(path, settings, keep_triggers=True) as reader, atomic_path(out) as partial:
        size = reader.stated_size
        with closing(open_writer(partial, size)) as writer, reader.naming_errors():
            for events in [_sorted(join([*blocks(reader)]))] if sort else blocks(reader):
                writer.write(events)
        triggers = reader.take_triggers()
        if len(triggers) and out.suffix.lower() in HDF5_SUFFIXES:
            from kinesight_drivers.events.hdf5_writer import add_triggers

            add_triggers(partial, triggers)
        elif len(triggers):
            _write_triggers_beside(out, triggers, path)
    if size and isinstance(writer, CsvWriter):
        log.info("CSV has no place for the sensor's size: read it with --sensor-size %dx%d", *size)
    return count


def _sorted(events: Events) -> Events:
    return from_words(as_words(events).take(np.argsort(events["t"], kind="stable"), axis=0))


def _write_triggers_beside(out: Path, triggers: Events, source: Path) -> None:
    beside = out.with_suffix(".triggers.csv")
    check_output(beside, [source])
    with (
        atomic_path(beside) as partial,
        closing(CsvWriter(partial, None, ("p", "id", "t"))) as writer,
    ):
        writer.write(triggers)
    log.info("%d triggers are in %s", len(triggers), beside)


def _check_suffix(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise ValueError(f"{path}: events are written to {', '.join(WRITTEN_SUFFIXES)}")
