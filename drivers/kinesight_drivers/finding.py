"""One line of `kinesight doctor`'s report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    verdict: Literal["ok", "none", "FAIL"]
    """`none` is for what is absent and need not be there."""
    text: str
    fix: str | None = None
