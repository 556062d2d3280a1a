"""Writing files without ever destroying one."""

import errno
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

_MAX_MODEL_BYTES = 256 << 20
_ENDINGS_NAMED = 4


def readable_name(path: Path) -> str:
    """The path as text that any output can encode, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def natural_order(name: str | Path) -> tuple[list[str | int], str]:
    """A sort key for the order in which people count: 2 before 10, in any letter case."""
    parts = re.split(r"(\d+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)


def count_by_ending(paths: Iterable[Path]) -> str:
    """Such as `3 file(s): 2 .txt, 1 .xml`, and short however many there are."""
    counts = Counter(sorted(path.suffix.lower() or "with no ending" for path in paths))
    named = [f"{number} {ending}" for ending, number in counts.most_common(_ENDINGS_NAMED)]
    return f"{counts.total()} file(s): {', '.join(named)}{', ...' * (len(counts) > len(named))}"


def alternative_names(path: Path) -> Iterator[Path]:
    """`path`, then `name-2` and onwards."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that is one of the inputs or cannot be written. Touches nothing."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder, not a file to write", str(path))
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is also an input: choose another name for the output")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path and not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, f"{nearest} is not a folder", str(path))
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, "cannot be written", str(path))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """A power cut at any moment leaves the old file or the new one, whole. For one writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")  # The same each time, so that cuts leave no litter.
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def reading_model(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, and put its name before any complaint about them."""
    try:
        if path.stat().st_size > _MAX_MODEL_BYTES:
            raise ValueError(f"larger than {_MAX_MODEL_BYTES >> 20} MB, the limit for a model")
        yield path.read_bytes()
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
