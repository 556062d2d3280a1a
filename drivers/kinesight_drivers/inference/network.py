"""What every inference driver offers."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


class Tensor(NamedTuple):
    """An output as the network left it. It stands for `(values - zero_point) * scale`."""

    values: NDArray[Any]
    scale: float = 1.0
    zero_point: float = 0.0


class Network(Protocol):
    def run(self, pixels: NDArray[Any]) -> list[Tensor]:
        """The outputs for one uint8 `[h, w, 3]` picture. Any thread may call this."""
