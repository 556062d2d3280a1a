"""What the runner asks of sources, stages and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import TypeAlias

from kinesight.core.packet import Packet

Stage: TypeAlias = Callable[[Packet], None]
"""Adds to a packet. It takes time from the packet, and knows no threads, sources or outputs."""


class Source(ABC):
    """Yields packets. Its constructor checks the input, and leaves nothing open."""

    name: str
    live: bool = False
    """A live source sets the pace: slow outputs drop packets, and the network runs aside."""
    count: int | None = None
    """About how many packets there are, for progress."""
    duration_us: int | None = None
    """Set by sources that can seek."""
    origin_us: int = 0
    """What the packets' clock reads at the source's start."""
    rate_hz: float | None = None
    paths: Sequence[Path] = ()
    """The files read, which no output may overwrite."""

    @abstractmethod
    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        """Yield the packets whose `t_us`, counted from the source's start, is `start_us` or more.

        Closing the generator releases everything. After the last whole packet of a damaged
        file it raises ValueError.
        """

    def interrupt(self) -> None:  # noqa: B027 - only sources that wait need it
        """From any thread, make a `packets` that waits for a device return promptly."""


class Output(ABC):
    """Takes finished packets, in order, on a thread of its own, and never changes them.

    A constructor checks what it can and touches no file, so a failed start destroys nothing.
    """

    name: str = "output"

    @abstractmethod
    def write(self, packet: Packet) -> None: ...

    def close(self) -> None:  # noqa: B027 - not every output holds something
        """Leave a valid result. Also called when nothing was written."""
