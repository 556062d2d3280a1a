"""Finding a batch's inputs."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from kinesight.batch.ledger import LEDGER_FOLDER
from kinesight.core.files import count_by_ending
from kinesight_drivers.event_suffixes import TEXT_SUFFIXES

_log = logging.getLogger(__name__)


def find_inputs(
    root: Path, suffixes: Collection[str], globs: Sequence[str], can_use: Callable[[Path], bool]
) -> list[Path]:
    """The files to process, relative to `root`. A folder that cannot be read is listed too.

    Hidden files and the results of other batches are passed over. Links are followed.
    """
    unwanted: list[Path] = []

    def wanted(name: Path) -> bool:
        if not globs:
            return name.suffix.lower() in suffixes
        texts = (name.name.casefold(), name.as_posix().casefold())
        return any(fnmatchcase(text, glob.casefold()) for text in texts for glob in globs)

    def walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = (root / folder).resolve()
        if real in above:  # a symbolic link loop
            return
        try:
            with os.scandir(real) as listing:
                is_folder = {entry.name: entry.is_dir() for entry in listing}
        except OSError:
            if not above:
                raise
            # Listed so that it is reported as a failure, like any input that cannot be read.
            yield folder
            return
        if above and LEDGER_FOLDER in is_folder:
            _log.info("passing over %s, which holds the results of a batch", root / folder)
            return
        for name in sorted(name for name in is_folder if not name.startswith(".")):
            if is_folder[name]:
                yield from walk(folder / name, above | {real})
            elif wanted(folder / name):
                yield folder / name
            else:
                unwanted.append(folder / name)

    found = list(walk(Path(), frozenset()))
    if globs:
        return found
    without_text = [name for name in found if name.suffix.lower() not in TEXT_SUFFIXES]
    chosen = [name for name in without_text or found if can_use(root / name)]
    if others := {*found, *unwanted}.difference(chosen):
        _log.info("passing over %s; --glob can choose them", count_by_ending(others))
    return chosen
