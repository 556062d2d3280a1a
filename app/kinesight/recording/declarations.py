"""A run's fields as JSON, so that a replay knows them without the stages that made them."""

from dataclasses import fields as attributes_of
from typing import Any

import orjson

from kinesight.core.fields import EventList, Field, Fields, Reading, Table, unchanged

_KINDS = {kind.__name__: kind for kind in (Field, Table, EventList)}


def write_fields(fields: Fields) -> str:
    return orjson.dumps([_plain(field) for field in fields]).decode()


def read_fields(text: str) -> Fields:
    fields = list(map(_field, orjson.loads(text)))
    return Fields(fields, motion_only=any(field.only_for == "motion" for field in fields))


def _plain(field: Field) -> dict[str, Any]:
    """Functions cannot be stored, so a value that needs one for mirroring is dropped instead."""
    kind = next(kind for kind in type(field).__mro__ if kind in _KINDS.values())
    stored = {each.name: getattr(field, each.name) for each in attributes_of(kind)}
    del stored["draw"]
    if stored.get("table"):
        stored["table"] = _plain(stored["table"])
    return {**stored, "mirror": field.mirror is unchanged, "kind": kind.__name__}


def _field(stored: dict[str, Any]) -> Field:
    kind = _KINDS[stored.pop("kind")]
    stored["mirror"] = unchanged if stored["mirror"] else None
    if stored.get("table"):
        stored["table"] = _field(stored["table"])
    if "readings" in stored:
        stored["readings"] = [Reading(**reading) for reading in stored["readings"]]
    values: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
    }
    return kind(**values)
