"""The messages that introduce a camera and its published fields to Home Assistant."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import product
from typing import Any, NamedTuple

import orjson

from kinesight.core.fields import EventList, Field, Fields, Reading, Table
from kinesight.outputs.topics import Topics, slug

_PEOPLE = Reading("people", icon="mdi:account-multiple")
_OCCUPANCY = Reading("occupancy", kind="flag", device_class="occupancy")
_MOVERS = Reading("movers", icon="mdi:motion-sensor")
_MOTION = Reading("motion", kind="flag", device_class="motion")


class _Entity(NamedTuple):
    component: str
    key: str
    config: dict[str, Any]


def discovery_messages(
    topics: Topics, fields: Fields, rows: Mapping[str, Sequence[str]]
) -> dict[str, bytes]:
    """Each entity's retained configuration, by topic. `rows` has the rows of each table."""
    if not topics.discovery:
        return {}
    count, flag = (_MOVERS, _MOTION) if fields.motion_only else (_PEOPLE, _OCCUPANCY)
    entities = [
        _sensor(reading, "all", reading.name.title(), topics.counts[count.name], "value")
        for reading in (count, flag)
    ]
    for field in fields.published:
        entities += _field_entities(topics, field, rows)
    release = version("kinesight")
    common = {
        "availability_topic": topics.status,
        "origin": {"name": topics.origin, "sw_version": release},
        "device": {
            "identifiers": [topics.node],
            "name": topics.name,
            "model": "Kinesight",
            "sw_version": release,
        },
    }
    return {
        topics.config(component, key): orjson.dumps(
            {**config, "unique_id": f"{topics.node}_{key}", **common}
        )
        for component, key, config in entities
    }


def _field_entities(
    topics: Topics, field: Field, rows: Mapping[str, Sequence[str]]
) -> Iterator[_Entity]:
    if isinstance(field, EventList):
        yield from _event_entities(topics, field, rows)
        yield from _today_entities(topics, field, rows) if topics.has_today else ()
    for reading in (each for each in field.published_readings if each.sensor):
        if isinstance(field, Table):
            for row in rows.get(field.name, ()):
                owner, title = f"{field.row}_{slug(row)}", f"{row} {reading.name}"
                topic = topics.state(field, row)
                yield _sensor(reading, owner, title, topic, f"value_json.{reading.key}")
        elif field.scope == "frame":
            yield _sensor(reading, "frame", reading.name, topics.state(field), "value_json")
        else:  # The state is that of whoever came first, and the attributes are everyone's.
            first = "value_json.values() | first | default(none)"
            entity = _sensor(reading, "person", reading.name, topics.state(field), first)
            entity.config["json_attributes_topic"] = topics.state(field)
            yield entity


def _event_entities(
    topics: Topics, field: EventList, rows: Mapping[str, Sequence[str]]
) -> Iterator[_Entity]:
    def entity(owner: str, title: str, topic: str) -> _Entity:
        config = {"name": title, "state_topic": topic, "event_types": field.kinds}
        return _Entity("event", f"{owner}_{slug(field.title)}", config)

    if field.table is None:
        yield entity("frame", field.title, topics.event(field))
        return
    for row in rows.get(field.table.name, ()):
        owner = f"{field.table.row}_{slug(row)}"
        yield entity(owner, f"{row} {field.title}", topics.event(field, row))


def _today_entities(
    topics: Topics, field: EventList, rows: Mapping[str, Sequence[str]]
) -> Iterator[_Entity]:
    for row, kind in product(field.places(rows), field.kinds):
        owner = f"{field.table.row}_{slug(row)}" if field.table and row else slug(field.title)
        reading = Reading(f"{slug(kind)}_today", kind, "total", icon="mdi:counter")
        title, value = f"{row or field.title} {kind} today", f"value_json[{json.dumps(kind)}]"
        yield _sensor(reading, owner, title, topics.today(field, row), value)


def _sensor(reading: Reading, owner: str, title: str, topic: str, value: str) -> _Entity:
    """`value` is the template's expression for the reading."""
    is_flag = reading.kind == "flag"
    if is_flag:
        value = f"'ON' if {value} | int(0) > 0 else 'OFF'"
    # Home Assistant refuses text in a sensor with a state class, and a plain field may hold text.
    is_number = not is_flag and (reading.key or reading.unit or reading in (_PEOPLE, _MOVERS))
    state_class = "total_increasing" if reading.kind == "total" else "measurement"
    config = {
        "name": title,
        "state_topic": topic,
        "value_template": f"{{{{ {value} }}}}",
        "state_class": is_number and state_class,
        "unit_of_measurement": reading.unit,
        "device_class": reading.device_class,
        "icon": reading.icon,
    }
    component = "binary_sensor" if is_flag else "sensor"
    return _Entity(component, f"{owner}_{reading.name}", {k: v for k, v in config.items() if v})
