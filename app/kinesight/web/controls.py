"""The page's controls, derived from the fields that the settings mark as live."""

from typing import Any

import tomli_w

from kinesight.pose.drawing import BONES, PALETTE, TRAIL, VISIBLE_SCORE
from kinesight.settings import SECTIONS, Live, Settings, Shapes
from kinesight.settings.shapes import as_text

_SLIDER_REACH = 4
"""Times the default: a field's own limits are often too wide to slide through."""


def describe_page(settings: Settings) -> dict[str, Any]:
    """What the page must know once: its controls, and how people are drawn."""
    groups = []
    for section in SECTIONS:
        fields = section.model_json_schema()["properties"] if section.marked(Live) else {}
        controls = [_control(name, fields[name]) for name in section.marked(Live)]
        if controls := [control for control in controls if control]:
            groups.append({"heading": section.heading, "controls": controls})
    return {
        "groups": groups,
        "privacy": settings.privacy,
        "bones": BONES.tolist(),
        "palette": PALETTE,
        "trail": TRAIL,
        "visible_score": VISIBLE_SCORE,
    }


def _control(name: str, field: dict[str, Any]) -> dict[str, Any] | None:
    kind, default = field.get("type"), field.get("default")
    control = {"name": name, "help": field["description"], "default": default}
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
    """The live settings as they would stand in a settings file."""
    values = {name: value for name, value in live_values(settings).items() if value is not None}
    for key in Settings.marked(Shapes):
        if shapes := values.pop(key):
            values[key] = {name: as_text(corners) for name, corners in shapes.items()}
    return tomli_w.dumps(values)
