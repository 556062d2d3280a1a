"""A progress bar on stderr."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr


@contextmanager
def progress_bar(
    description: str, total: int | None, *, hidden: bool = False
) -> Iterator[Callable[..., None]]:
    """Yield `advance(n=1)`. Unless stderr is a terminal, nothing is drawn or imported."""
    if hidden or not sys.stderr.isatty():
        yield lambda n=1: None
        return
    from tqdm import tqdm

    terminal = sys.stderr

    class AboveBar(io.StringIO):
        """Prints each finished line above the bar, so that the two do not mix."""

        unfinished = ""

        def write(self, text: str) -> int:
            lines, newline, self.unfinished = (self.unfinished + text).rpartition("\n")
            if newline:
                tqdm.write(lines, file=terminal)
            return len(text)

    with (
        tqdm(desc=description, total=total, unit="", leave=False, miniters=1) as bar,
        redirect_stderr(AboveBar()),
    ):
        yield bar.update
