"""Fetching a file in the manifest from the cache, a local mirror or its URL."""

import hashlib
import logging
import os
import sys
from pathlib import Path

from kinesight_models.cache import cache_dir, store
from kinesight_models.manifest import MANIFEST, SCHEMA, Entry

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_TIMEOUT_S = 20


def fetch(name: str) -> Path:
    """The path of a verified copy of a file in `MANIFEST`, downloaded if need be."""
    entry = SCHEMA if name == SCHEMA.name else MANIFEST.get(name)
    if entry is None:
        raise ValueError(f"no file is called {name!r}: use one of {', '.join(MANIFEST)}")
    cached = cache_dir() / name
    if _is_intact(cached, entry):
        return cached
    if mirrored := _in_mirror(entry):
        try:
            store(cached, mirrored.read_bytes())
        except OSError:
            return mirrored
        return cached

    from filelock import FileLock

    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(cached.with_name(f".{name}.lock")).acquire()
    except OSError as error:
        raise OSError(
            f"cannot download {name} into {cached.parent} ({error.strerror}): "
            "set KINESIGHT_CACHE to a folder that can be written"
        ) from error
    with lock:
        if not _is_intact(cached, entry):  # Another process may have just downloaded it.
            store(cached, _download(entry))
    return cached


def _is_intact(path: Path, entry: Entry) -> bool:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() == entry.sha256
    except OSError:
        return False


def _in_mirror(entry: Entry) -> Path | None:
    mirror = os.environ.get("KINESIGHT_MIRROR")
    if not mirror:
        return None
    path = Path(mirror).expanduser() / entry.name
    if _is_intact(path, entry):
        return path
    if os.access(path, os.R_OK):
        logger.warning("ignoring %s: its SHA-256 is not the expected one", path)
    return None


def _download(entry: Entry) -> bytes:
    from http.client import HTTPException
    from urllib.error import URLError

    for _ in range(_ATTEMPTS):
        try:
            content = _transfer(entry)
        except URLError as error:  # No route, or a refusal: asking again would not help.
            cause = str(error.reason)
            break
        except (OSError, HTTPException) as error:
            cause = f"the transfer broke off: {error}"
        else:
            if hashlib.sha256(content).hexdigest() == entry.sha256:
                return content
            cause = "what arrived has the wrong SHA-256"
    raise OSError(f"cannot download {entry.name} ({cause}): put {entry.url} in {cache_dir()}")


def _transfer(entry: Entry) -> bytes:
    from urllib.request import urlopen

    from tqdm import tqdm

    logger.info("downloading %s (%s)", entry.name, entry.licence)
    content = bytearray()
    with (
        urlopen(entry.url, timeout=_TIMEOUT_S) as response,
        tqdm(
            desc=entry.name,
            total=response.length,
            unit="B",
            unit_scale=True,
            leave=False,
            file=sys.__stderr__,  # A command's own bar may have redirected sys.stderr.
            disable=None,  # Draw only on a terminal.
        ) as bar,
    ):
        while chunk := response.read(1 << 16):
            content += chunk
            bar.update(len(chunk))
        if response.length:
            raise ConnectionError(f"{response.length} bytes are missing")
    return bytes(content)
