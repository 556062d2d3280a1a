"""What a batch has finished: one small receipt for each input, kept beside the outputs."""

import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kinesight.core.files import atomic_path

LEDGER_FOLDER = ".kinesight-batch"
_VERSION = 1


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> list[int]:
    """A value that changes with any write to the file, even one that restores its size and date."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class Receipt:
    """The record of one finished input. A receipt with default values matches no input."""

    fingerprint: str = ""
    """The digest of the settings."""
    input_stamp: list[int] = field(default_factory=list)
    input_digest: str = ""
    output_sizes: dict[str, int] = field(default_factory=dict)
    """Every file made from this input, also in formats that only earlier runs asked for."""

    def outputs(self, formats: Collection[str]) -> list[str]:
        return [name for name in self.output_sizes if name.rpartition(".")[2] in formats]


@dataclass(frozen=True)
class Ledger:
    """The receipts of one job. Each has one writer, so workers need no locks."""

    folder: Path

    def read(self, name: Path) -> Receipt:
        path = self._path(name)
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("version") <= _VERSION:
                return Receipt(**stored)
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return Receipt()  # losing a receipt only costs doing the work again
        raise ValueError(f"{path} comes from a newer Kinesight: upgrade, or choose another output")

    def write(self, name: Path, receipt: Receipt) -> None:
        with atomic_path(self._path(name)) as partial:
            partial.write_text(json.dumps({"version": _VERSION, **asdict(receipt)}))

    def _path(self, name: Path) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.json"
