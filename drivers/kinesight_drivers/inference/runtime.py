"""What a runtime is: something that loads model files and runs the networks in them.

The settings import this module, so it imports nothing heavy.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from kinesight_drivers.finding import Finding

if TYPE_CHECKING:
    from kinesight_drivers.inference.network import Network, Picture


class DeviceError(RuntimeError):
    """A runtime's device is missing or has failed. With `auto`, the CPU takes the picture."""


class ModelFile(NamedTuple):
    """A model's file, cut down to the outputs that are decoded."""

    content: bytes
    format: str
    """What can load it: `tflite`, `edgetpu`, or any other word that a runtime lists."""
    width: int
    height: int
    stride: int = 1
    """The input's pixels for each cell of the coarsest output."""
    resizable: bool = False
    """Whether the input's sides may change, in steps of `stride`."""
    details: Mapping[str, Any] = MappingProxyType({})
    """Anything else that the model's decoder needs to know, as JSON values."""
    rewrite: Callable[[tuple[int, ...]], bytes] | None = None
    """Gives the content for another input shape, where the graph has its size in constants.

    It cannot be cached with the rest, so a model sets it on `self.file` in its constructor.
    """
    arrays: Mapping[str, Any] = MappingProxyType({})
    """NumPy arrays for the decoder, such as the weights of layers that it computes itself."""


class Workload(NamedTuple):
    """What a runtime will be asked to do."""

    files: Callable[[], Sequence[ModelFile]]
    """Every file that it will be given, for a device that must load them together.

    This may download them, so call it only once a device is found.
    """
    threads: int = 1
    """The cores that one picture may use."""
    copies: int = 1
    """How many pictures the CPU may work on at once."""
    throughput: bool = False
    """Whether pictures a second matter more than the time that each takes."""
    has_fallback: bool = False
    """Whether another runtime takes the pictures that this one fails on."""


Sample: TypeAlias = Callable[[], tuple[ModelFile, "Picture"]]
"""Gives a stock model and an input for it. It raises OSError if the model cannot be fetched."""


class Runtime(ABC):
    """Subclass this, and pass the class to `register_runtime`.

    `auto` and `doctor` import every runtime, so a runtime imports its library only in its methods.
    """

    name: ClassVar[str]
    """Its value of the `inference` setting."""
    title: ClassVar[str | None] = None
    """What messages call it, if not its name."""
    formats: ClassVar[tuple[str, ...]] = ("tflite",)
    """The values of `ModelFile.format` that it loads."""
    accelerator: ClassVar[bool] = False
    """Whether `auto` prefers it to the CPU, which stands in whenever it fails."""
    resizes: ClassVar[bool] = False
    """Whether its networks take other input sizes than the file's, where the file allows that."""
    thread_safe: ClassVar[bool] = False
    """Whether several threads may run its networks at once. If not, they take turns."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.concurrency = 1
        """How many pictures at once keep it busy."""
        self.installed = False
        """Whether somebody has set it up, so that a problem with it is worth a warning."""

    @classmethod
    def own_model(cls) -> Path | None:
        """The model file that comes with the device, to run when `model` is not set."""
        return None

    def probe(self) -> str | None:
        """Why it cannot take a picture now, or None. It is asked for every picture."""
        return None

    @abstractmethod
    def load(self, file: ModelFile) -> "Network":
        """The file's network, ready to run. This is called once for each file."""

    def close(self) -> None:  # noqa: B027 - most runtimes hold nothing to release
        """Release the device."""

    @classmethod
    def diagnose(cls, sample: Sample | None) -> Iterator[Finding]:
        """Its lines in `kinesight doctor`. There is no sample if no stock model suits it."""
        with closing(cls(Workload(lambda: [sample()[0]] if sample else []))) as runtime:
            if problem := runtime.probe():
                yield Finding("FAIL" if runtime.installed else "none", problem)
            elif sample is None:
                yield Finding("ok", f"ready for {' and '.join(cls.formats)} models")
            else:
                file, picture = sample()
                runtime.load(file).run(picture)
                yield Finding("ok", "ran the model")
