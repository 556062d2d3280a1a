"""A stage's state for each shape in a table of the settings, which may change during a run."""

import logging
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from kinesight.core.packet import Packet
from kinesight.core.shapes import corners_px, is_outside
from kinesight.settings.shapes import MAX_SHAPES, Corners, renames
from kinesight_drivers.arrays import Floats

_log = logging.getLogger(__name__)


class Placed:
    """The base of such a state."""

    name: str
    shape: Corners
    corners_px: Floats

    def place(self, name: str, shape: Corners, width: int, height: int) -> None:
        self.name, self.shape, self.corners_px = name, shape, corners_px(shape, width, height)


State = TypeVar("State", bound=Placed)


class ShapeTable(Generic[State]):
    """A shape keeps its state for as long as it keeps either its name or its corners.

    One that is removed and comes back unchanged, as when a deletion is undone, has its state again.
    """

    def __init__(self, noun: str, make: Callable[[], State]) -> None:
        self.states: list[State] = []
        self._noun, self._make = noun, make
        self._shapes: Mapping[str, Corners] = {}
        self._size = (0, 0)
        self._reported: set[tuple[str, Corners]] = set()
        self._removed: dict[tuple[str, Corners], State] = {}

    def clear(self) -> None:
        self.states, self._shapes, self._removed = [], {}, {}

    def follow_paused(self, shapes: Mapping[str, Corners], packet: Packet) -> None:
        """Keep up with renames and moves between frames. Removals wait for the next frame."""
        renamed = renames(self._shapes, shapes)
        kept = {name: shape for name, shape in self._shapes.items() if name not in renamed}
        self.follow({**kept, **shapes}, packet)

    def follow(self, shapes: Mapping[str, Corners], packet: Packet) -> list[State]:
        """Bring `states` into line with `shapes`, and return those whose shape has gone."""
        size = packet.width, packet.height
        if shapes == self._shapes and size == self._size:
            return []
        renamed = renames(self._shapes, shapes)
        known = {renamed.get(state.name, state.name): state for state in self.states}
        self.states = [
            known.pop(name, None) or self._removed.pop((name, shape), None) or self._make()
            for name, shape in shapes.items()
        ]
        self._removed |= {(state.name, state.shape): state for state in known.values()}
        self._removed = dict(list(self._removed.items())[-MAX_SHAPES:])
        self._shapes, self._size = shapes, size
        self._reported &= shapes.items()
        for state, (name, shape) in zip(self.states, shapes.items(), strict=True):
            state.place(name, shape, *size)
            if (name, shape) not in self._reported and is_outside(shape, *size):
                self._reported.add((name, shape))
                message = "the %s %r lies outside the %dx%d picture, so it counts nobody"
                _log.warning(message, self._noun, name, *size)
        return list(known.values())
