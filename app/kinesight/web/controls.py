"""The page's controls, derived from the fields that the settings mark as live."""

from functools import cache
from typing import Any

import tomli_w

from kinesight.core.run import Run
from kinesight.pose.drawing import BONES, PALETTE, TRAIL, VISIBLE_SCORE
from kinesight.settings import READ_BY, SECTIONS, Live, Section, Settings, Shapes
from kinesight.settings.shapes import MAX_FRACTION, as_text

_SLIDER_REACH = 4
"""Times the default: a field's own limits are often too wide to slide through."""


def describe_page(run: Run, start: Settings) -> dict[str, Any]:
    """What the page must know once. A control's reset goes back to its value in `start`."""
    groups, values = [], live_values(start)
    for section in SECTIONS:
        fields = _schema(section) if section.marked(Live) else {}
        controls = [_control(name, fields[name], values[name]) for name in section.marked(Live)]
        if controls := [control for control in controls if control]:
            stages = READ_BY.get(section)
            groups.append({"heading": section.heading, "stages": stages, "controls": controls})
    return {
        "groups": groups,
        "sources": [source.name for source in run.sources],
        "has_history": run.settings.history_file is not None,
        "privacy": run.settings.privacy,
        "max_fraction": MAX_FRACTION,
        "bones": BONES.tolist(),
        "palette": PALETTE,
        "trail": TRAIL,
        "visible_score": VISIBLE_SCORE,
    }


@cache
def _schema(section: type[Section]) -> dict[str, Any]:
    return dict(section.model_json_schema()["properties"])


def _control(name: str, field: dict[str, Any], start: Any) -> dict[str, Any] | None:
    kind = field.get("type")
    control = {"name": name, "help": field["description"], "start": start}
    if "enum" in field:
        return {**control, "kind": "choice", "choices": field["enum"]}
    if kind == "boolean":
        return {**control, "kind": "switch"}
    if kind not in ("integer", "number"):
        return None
    high = field.get("maximum", float("inf"))
    if high > 1:
        high = min(high, _SLIDER_REACH * abs(field["default"]) or 10)
    step = 1 if kind == "integer" else 10 ** (len(str(int(high))) - 3)
    low = field.get("minimum", field.get("exclusiveMinimum", -step) + step)
    return {**control, "kind": "slider", "min": low, "max": high, "step": step}


def live_values(settings: Settings) -> dict[str, Any]:
    names = [name for section in SECTIONS for name in section.marked(Live)]
    values = settings.model_dump(mode="json", include={*names})
    return {name: values[name] for name in names}


def live_toml(settings: Settings) -> str:
    """The live settings for a settings file.

    Shapes are dotted keys, since a table's heading would swallow the lines after the pasted text.
    """
    values = {name: value for name, value in live_values(settings).items() if value is not None}
    tables = {table: values.pop(table) for table in Settings.marked(Shapes)}
    lines = [tomli_w.dumps(values)]
    for table, shapes in tables.items():
        rows = [f"{table}.{tomli_w.dumps({name: as_text(shapes[name])})}" for name in shapes]
        lines += rows or [f"{table} = {{}}\n"]
    return "".join(lines)
