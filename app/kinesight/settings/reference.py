"""The settings model as text: a commented TOML file, and the reference in Markdown."""

import json
import textwrap
import typing
from collections.abc import Iterator
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from kinesight.settings import SECTIONS, Live, Secret, Settings

_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_KINDS = {bool: "true or false", int: "whole number", float: "number", dict: "table"}


def example_toml() -> str:
    """Every setting at its default, commented out."""
    lines = ["# Kinesight's settings. Remove the # in front of a setting to change it."]
    for section in SECTIONS:
        lines += ["", "", f"### {section.heading}"]
        for key, field in section.model_fields.items():
            text = f"{field.description} ({_allowed(field)})"
            default = _default(field)
            lines += ["", *textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ")]
            lines.append(f"# {key} = {default}" if default else f"## {key} is unset by default.")
    return "\n".join(lines) + "\n"


def reference_markdown() -> str:
    lines = []
    for section in SECTIONS:
        lines += [f"### {section.heading}", "", "| Setting | Default | Takes | Meaning |"]
        lines.append("| --- | --- | --- | --- |")
        for key, field in section.model_fields.items():
            name = f"`{key}` (live)" if Live in field.metadata else f"`{key}`"
            default = _default(field)
            cells = name, f"`{default}`" if default else "unset", _allowed(field), field.description
            row = (str(cell).replace("|", r"\|").replace("<", r"\<") for cell in cells)
            lines.append(f"| {' | '.join(row)} |")
        lines.append("")
    return "\n".join(lines)


def given_values(settings: Settings) -> Iterator[str]:
    """A TOML line for each setting that was given, without the values that may hold a password."""
    for key in Settings.model_fields:
        if key in settings.model_fields_set:
            hidden = key in Settings.marked(Secret)
            yield f"# {key} is not shown" if hidden else f"{key} = {_toml(getattr(settings, key))}"


def _default(field: FieldInfo) -> str | None:
    value = field.get_default(call_default_factory=True)
    return None if value is None else _toml(value)


def _toml(value: Any) -> str:
    """One line. JSON's strings, numbers and booleans are TOML's too."""
    value = to_jsonable_python(value, exclude_none=True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _allowed(field: FieldInfo) -> str:
    bounds = [
        f"{words} {getattr(rule, name):,.10g}"
        for name, words in _BOUNDS.items()
        for rule in field.metadata
        if hasattr(rule, name)
    ]
    return ", ".join([_kind(field.annotation), *bounds])


def _kind(annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return " or ".join(map(_toml, parts))
    if origin in (tuple, list):
        return "list"
    if origin is typing.Annotated:
        return _kind(parts[0])
    if origin is None or origin is dict:
        return _KINDS.get(origin or annotation, "text")
    return " or ".join(dict.fromkeys(_kind(part) for part in parts if part is not type(None)))
