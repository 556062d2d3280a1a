"""Settings of zones."""

import re
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from kinesight.settings.base import Live, Section

MAX_ZONES = 64
MAX_CORNERS = 256
MAX_NAME_LENGTH = 64

Polygon: TypeAlias = tuple[tuple[float, float], ...]


def _corners(polygon: Any) -> Any:
    """Accept `x,y x,y ...` as text, and a flat list of numbers, beside a list of pairs."""
    if isinstance(polygon, str):
        polygon = re.findall(r"[^\s,;()\[\]]+", polygon)
    if isinstance(polygon, list | tuple) and all(isinstance(n, str | int | float) for n in polygon):
        if len(polygon) % 2:
            raise ValueError("corners are pairs of x and y, but the count of numbers is odd")
        return list(zip(polygon[::2], polygon[1::2], strict=True))
    return polygon


def _check_area(polygon: Polygon) -> Polygon:
    if not 3 <= len(polygon) <= MAX_CORNERS:
        raise ValueError(f"a zone has 3 to {MAX_CORNERS} corners, not {len(polygon)}")
    if any(abs(n) > 1e6 for corner in polygon for n in corner):
        raise ValueError("a corner lies over a million pixels away")
    x0, y0 = polygon[0]
    x1, y1 = max(polygon, key=lambda corner: abs(corner[0] - x0) + abs(corner[1] - y0))
    if all(abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) < 1e-12 for x, y in polygon):
        raise ValueError("the corners lie on one line, so nobody could be inside")
    return polygon


def _named(zones: Any) -> Any:
    """Accept `name=x,y x,y ...`, once or in a list, beside a table."""
    entries = [zones] if isinstance(zones, str) else zones
    if not (isinstance(entries, list | tuple) and all(isinstance(e, str) for e in entries)):
        return zones
    named = {}
    for entry in entries:
        name, equals, corners = entry.rpartition("=")
        if not equals:
            raise ValueError("write a zone as NAME=x,y x,y x,y")
        if name.strip() in named:
            raise ValueError(f"two zones are named {name.strip()!r}")
        named[name.strip()] = corners
    return named


def _check_names(zones: dict[str, Polygon]) -> dict[str, Polygon]:
    if len(zones) > MAX_ZONES:
        raise ValueError(f"there may be {MAX_ZONES} zones, not {len(zones)}")
    for name in zones:
        if not (name.strip() and len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise ValueError(f"a zone's name is 1 to {MAX_NAME_LENGTH} printable characters")
    return zones


class ZoneSettings(Section):
    heading = "Zones"

    zones: Annotated[
        dict[str, Annotated[Polygon, BeforeValidator(_corners), AfterValidator(_check_area)]],
        BeforeValidator(_named),
        AfterValidator(_check_names),
        Live,
    ] = Field(
        {},
        description="Named polygons, such as 'door=0,0 200,0 200,480 0,480': in pixels, or in "
        "fractions of the picture if no number is above 1. May repeat.",
    )
    zone_anchor: Literal["feet", "center"] = Field(
        "feet", description="The point of a person that must be inside a zone."
    )
    zone_enter_s: float = Field(
        0.25, ge=0, le=3600, description="Seconds inside a zone before a person has entered."
    )
    zone_leave_s: float = Field(
        1.0, ge=0, le=3600, description="Seconds outside, or unseen, before a person has left."
    )
    zone_dwell_s: float = Field(
        10.0, gt=0, le=86_400, description="Seconds in a zone that raise a dwell event."
    )
