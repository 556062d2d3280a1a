"""The cache folder, and the rewritten models kept in it."""

import hashlib
import logging
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_dir() -> Path:
    """The folder that KINESIGHT_CACHE names, or else the user's cache. It may not exist yet."""
    if named := os.environ.get("KINESIGHT_CACHE"):
        return Path(named).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("kinesight", appauthor=False)


def derived(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, kept under `key`, which must change whenever the result would.

    A checksum follows the stored bytes, since a model that a power cut left half written can crash
    the runtime. Where the cache cannot be written, each start builds anew.
    """
    path = cache_dir() / "derived" / key
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[:-_DIGEST_BYTES]
        if hashlib.sha256(content).digest() == stored[-_DIGEST_BYTES:]:
            return content
    content = build()
    try:
        store(path, content + hashlib.sha256(content).digest())
    except OSError as error:
        logger.warning("cannot cache the prepared model in %s: %s", path.parent, error.strerror)
    return content


def store(path: Path, content: bytes) -> None:
    """Write a file that other processes see whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
