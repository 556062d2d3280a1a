"""The files of a data set, and its train, validation and test folders."""

import errno
import os
from collections.abc import Collection
from pathlib import Path

from kinesight.core.files import natural_order

_SPLIT_OF = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


def split_folders(root: Path) -> dict[str, Path]:
    """The folder of each split. Without a train folder, the root itself is for training."""
    if not root.is_dir():
        code = errno.ENOTDIR if root.exists() else errno.ENOENT
        raise OSError(code, os.strerror(code), str(root))
    found: dict[str, Path] = {}
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and (split := _SPLIT_OF.get(folder.name.lower())):
            if split in found:
                raise ValueError(f"{found[split]} and {folder} are both for {split}: keep one")
            found[split] = folder
    return found if "train" in found else {"train": root}


def _raise(error: OSError) -> None:
    raise error


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """At any depth and through links, leaving out what is hidden."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    wanted = (path for path in found if path.suffix.lower() in suffixes)
    return sorted(wanted, key=natural_order)
