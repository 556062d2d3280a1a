"""What the runner asks of sources, stages and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.reset import Reset
from kinesight.core.traits import Trait

if TYPE_CHECKING:
    from kinesight.settings import Settings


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
    traits: Trait = Trait.FILE | Trait.ANY_CONTENT
    """By default, it may bring anything."""
    on_bad_file: Callable[[Exception], None] | None = None
    """A source of many files tells it of each that it passes over, at once."""

    @abstractmethod
    def packets(self, start_us: int = 0) -> Generator[Packet, None, None]:
        """Yield the packets whose `t_us`, counted from the source's start, is `start_us` or more.

        Closing the generator releases everything. After the last whole packet of a damaged
        file it raises ValueError.
        """

    def interrupt(self) -> None:  # noqa: B027 - only sources that wait need it
        """From any thread, make a `packets` that waits for a device return promptly."""

    def retry(self) -> None:  # noqa: B027 - only cameras need it
        """From any thread, make a camera that is pausing after a failure try again now."""

    @property
    def never_started(self) -> str | None:
        """A camera that has long failed to give a first frame, where a new process may help."""
        return None


class Stage(ABC):
    """Adds to each packet. It takes time from the packet, and knows no threads or outputs."""

    fields: Sequence[Field] = ()
    """What it puts into `extras`."""
    name: str
    """For the statistics and the log. By default, the name of the class."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def __call__(self, packet: Packet) -> None: ...

    def reset(self, reason: Reset) -> None:  # noqa: B027 - not every stage remembers something
        """Called before the first packet, and before each that does not follow on from the last."""

    def redo(self, packet: Packet, before: "Settings") -> None:  # noqa: B027 - results may stand
        """Update a copy of the paused packet, whose settings have changed from `before`.

        The copy has the earlier results. What the stage remembers must not change.
        """

    def acknowledge(self, id_: int | None) -> None:  # noqa: B027 - few stages raise alerts
        """From any thread: the owner has ended this person's open alert."""

    def wants(self, packet: Packet) -> bool:
        """Whether to call it with this packet."""
        return True


AnyStage: TypeAlias = Stage | Callable[[Packet], None]


class _FunctionStage(Stage):
    def __init__(self, function: Callable[[Packet], None]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function

    def __call__(self, packet: Packet) -> None:
        self._function(packet)


def as_stage(given: AnyStage) -> Stage:
    """Any callable that takes the packet is a stage that declares nothing."""
    if isinstance(given, type) or not callable(given):
        raise TypeError(f"a stage is a function or an instance of Stage, not {given!r}")
    return given if isinstance(given, Stage) else _FunctionStage(given)


class Output(ABC):
    """Takes finished packets, in order, on a thread of its own, and never changes them.

    A constructor checks what it can and touches no file, so a failed start destroys nothing.
    """

    name: str = "output"
    is_monitor: bool = False
    """A monitor shows the present: it may lose packets, and sees them again after a seek."""
    keeps_events: bool = False
    """Whether it must get every published event, however far it lags. All get the urgent ones."""

    @abstractmethod
    def write(self, packet: Packet) -> None: ...

    def close(self) -> None:  # noqa: B027 - not every output holds something
        """Leave a valid result. Also called when nothing was written."""
