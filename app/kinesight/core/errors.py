"""Failures, in words for people."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

from kinesight_drivers.urls import redact

Item = TypeVar("Item")


def describe(error: BaseException) -> str:
    """One line that names the cause, and no password."""
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return redact(" ".join(text.split()))


class Failures:
    """Lets work go on past bad files: raises the last on leaving, and logs the others."""

    def __init__(self, on_failure: Callable[[Exception], None] | None = None) -> None:
        self._on_failure = on_failure
        self._last: Exception | None = None

    def __bool__(self) -> bool:
        return self._last is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, interrupted: type[BaseException] | None, *_: object) -> None:
        if interrupted:
            self.add(None)
        elif self._last:
            raise self._last

    def add(self, error: Exception | None) -> None:
        if self._last:
            logging.getLogger(__name__).error("%s", describe(self._last))
        self._last = error
        if error and self._on_failure:
            self._on_failure(error)

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            self.add(error)

    def guard(self, items: Generator[Item, None, None]) -> Generator[Item, None, None]:
        """The items up to a failure."""
        with self.collect():
            yield from items
