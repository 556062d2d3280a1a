"""What a stage adds to the results. Every output follows from these declarations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from kinesight.core.packet import Packet
    from kinesight_drivers.frames.frame import Pixels

Scope = Literal["frame", "person"]

CORE_KEYS: Mapping[Scope, frozenset[str]] = {
    "frame": frozenset({"frame", "t_us", "source", "width", "height", "people"}),
    "person": frozenset({"id", "score", "box", "keypoints", "detected"}),
}
"""The keys that every result has, and that no stage may use."""

# A name must also serve as a column, a level of an MQTT topic and a part of a metric's name.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def unchanged(value: Any, width: int) -> Any:
    """The `mirror` of a value that is the same in a mirrored picture."""
    return value


@dataclass(frozen=True)
class Reading:
    """One published value of a field: a sensor in Home Assistant, a metric, a line on the page."""

    name: str
    key: str | None = None
    """Where the value stands in a row of a `Table`."""
    kind: Literal["level", "total", "flag"] = "level"
    """A total only grows. A flag is on while the value is true or above zero."""
    description: str = ""
    unit: str = ""
    sensor: bool = True
    """Whether Home Assistant gets an entity for it."""
    device_class: str | None = None
    icon: str | None = None


class Sample(NamedTuple):
    """A reading's value in one packet. `row` names the zone, person or the like that it is of."""

    reading: Reading
    row: str | None
    value: Any


@dataclass(frozen=True)
class Field:
    """One key that a stage puts into `packet.extras`, or into each `person.extras`."""

    name: str
    scope: Scope = "frame"
    _: KW_ONLY
    unit: str = ""
    description: str = ""
    safe: bool = False
    """Whether it may leave under `privacy`."""
    publish: bool = False
    """Whether MQTT, the metrics and the page show it."""
    column: bool = True
    """Whether CSV files have a column for it."""
    flag: bool = False
    """Whether it is true or false, which Home Assistant shows as a binary sensor."""
    device_class: str | None = None
    """What kind of sensor it is to Home Assistant, such as `safety`."""
    only_for: Literal["people", "motion"] | None = None
    """Keeps it to cameras that see people, or to those that see only motion. A stage may declare
    a field once for each."""
    mirror: Callable[[Any, int], Any] | None = unchanged
    """Gives a stored value as seen in a mirrored picture of some width. None drops the value."""
    draw: Callable[[Pixels, Packet], None] | None = None
    """Draws it on the RGB picture of a packet, in place."""

    def __post_init__(self) -> None:
        if self.scope not in CORE_KEYS:
            raise ValueError(f"a field's scope is 'frame' or 'person', not {self.scope!r}")
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            raise ValueError(
                f"{self.name!r} cannot name a field: use a letter, then up to 63 letters, digits "
                "and underscores"
            )
        if self.name in CORE_KEYS[self.scope] or (self.publish and self.name == "status"):
            raise ValueError(f"{self.name!r} is one of Kinesight's own keys: choose another name")

    @property
    def row_name(self) -> str | None:
        """What the rows of its samples are, if it has several."""
        return "person" if self.scope == "person" else None

    @property
    def published_readings(self) -> tuple[Reading, ...]:
        kind: Literal["flag", "level"] = "flag" if self.flag else "level"
        about = self.description, self.unit
        return (Reading(self.name, None, kind, *about, device_class=self.device_class),)

    def rows(self, packet: Packet) -> Mapping[Any, Any]:
        """Its values in a packet, by row. People with no id are `#1`, `#2` and so on."""
        if self.scope == "frame":
            return {None: packet.extras[self.name]} if self.name in packet.extras else {}
        return {
            f"#{rank}" if person.id is None else str(person.id): person.extras[self.name]
            for rank, person in enumerate(packet.people, 1)
            if self.name in person.extras
        }

    def samples(self, packet: Packet) -> Iterator[Sample]:
        for row, value in self.rows(packet).items():
            for reading in self.published_readings:
                yield Sample(reading, row, value if reading.key is None else value[reading.key])


@dataclass(frozen=True, kw_only=True)
class Table(Field):
    """A field of the frame that holds a dict for each named thing, such as each zone."""

    row: str
    """What one of those things is called, such as `zone`."""
    readings: tuple[Reading, ...]
    details: tuple[str, ...] = ()
    """Further keys that a row's MQTT message holds."""
    column: bool = False

    @property
    def row_name(self) -> str:
        return self.row

    @property
    def published_readings(self) -> tuple[Reading, ...]:
        return self.readings

    def rows(self, packet: Packet) -> Mapping[Any, Any]:
        rows: Mapping[str, Any] = packet.extras.get(self.name, {})
        return rows


@dataclass(frozen=True, kw_only=True)
class EventList(Field):
    """A field of the frame that lists what has just happened, as dicts with the key `event`."""

    kinds: tuple[str, ...]
    title: str
    """What one of these events is called, such as `visit`."""
    table: Table | None = None
    """The things that the events happen at. Each event names one, under the table's `row`."""
    urgent: bool = False
    """Whether its events are still worth having late, so that no output may lose one."""
    span: tuple[str, str, str] | None = None
    """For what lasts, as a visit does: the kinds that begin and end it for one `id` and place, and
    the key of its length so far in seconds. The history ends what a source leaves open."""
    column: bool = False

    def places(self, rows: Mapping[str, Sequence[str]]) -> Sequence[str | None]:
        """Where its events can happen, given the rows of each table."""
        return rows.get(self.table.name, ()) if self.table else [None]

    def place(self, event: Mapping[str, Any]) -> str | None:
        """The name of the zone, line or the like where an event happened."""
        return str(event[self.table.row]) if self.table else None

    @property
    def published_readings(self) -> tuple[Reading, ...]:
        return ()


class Fields:
    """The fields of a run. Of two with one name and scope, the later counts."""

    def __init__(self, fields: Iterable[Field] = (), *, motion_only: bool = False) -> None:
        self._declared = tuple(fields)
        self.motion_only = motion_only
        """Whether the camera cannot see people, so that what it counts are movers."""
        other = "people" if motion_only else "motion"
        self._fields = {(f.scope, f.name): f for f in self._declared if f.only_for != other}
        self.published = [
            f for f in self if f.publish and not (motion_only and f.scope == "person")
        ]
        self.event_lists = [field for field in self.published if isinstance(field, EventList)]
        """The published ones."""

    def variant(self, *, motion_only: bool) -> Fields:
        """The fields of a camera that sees only motion, or of one that sees people."""
        return self if motion_only == self.motion_only else self._other_variant

    @cached_property
    def _other_variant(self) -> Fields:
        return Fields(self._declared, motion_only=not self.motion_only)

    def with_recorded(self, recorded: Fields) -> Fields:
        """Joined by those of the run that made a recording. Ours keep their order, and count."""
        own = self._declared
        return Fields([*own, *recorded, *own], motion_only=recorded.motion_only)

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def get(self, scope: Scope, name: str) -> Field | None:
        return self._fields.get((scope, name))


NO_FIELDS = Fields()
