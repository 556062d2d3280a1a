"""Settings of zones, lines and ignored areas."""

from typing import Annotated, Literal

from pydantic import Field

from kinesight.settings.base import Live, Section
from kinesight.settings.shapes import MAX_FRACTION, Areas, Lines, Zones


class ZoneSettings(Section):
    heading = "Zones and lines"

    zones: Annotated[Zones, Live] = Field(
        {},
        description="Named polygons, such as 'door=0,0 200,0 200,480 0,480': in pixels, or in "
        f"fractions of the picture if no number is above {MAX_FRACTION}. May repeat.",
    )
    lines: Annotated[Lines, Live] = Field(
        {},
        description="Named lines that count who crosses them, such as 'door=0,0.6 1,0.6'. On a "
        "line drawn from left to right, in is upwards. May repeat.",
    )
    ignore: Annotated[Areas, Live] = Field(
        {},
        description="Nobody is reported in these areas: posters, screens, mirrors. They are "
        "written as zones are, and the name is optional. May repeat.",
    )
    rest_zones: Annotated[tuple[str, ...], Live] = Field(
        (), description="The zones where lying is normal, such as a bed or a sofa. May repeat."
    )
    zone_anchor: Annotated[Literal["feet", "center"], Live] = Field(
        "feet", description="The point of a person that must be inside a zone, or cross a line."
    )
    zone_enter_s: Annotated[float, Live] = Field(
        0.25, ge=0, le=3600, description="Seconds inside a zone before a person has entered."
    )
    zone_leave_s: Annotated[float, Live] = Field(
        1.0, ge=0, le=3600, description="Seconds outside, or unseen, before a person has left."
    )
    zone_dwell_s: Annotated[float, Live] = Field(
        10.0, gt=0, le=86_400, description="Seconds in a zone that raise a dwell event."
    )

    def zone_called(self, name: str) -> str:
        """The one zone that has this name in any letter case, or else the name as it is."""
        alike = [each for each in self.zones if each.lower() == name.lower()]
        return alike[0] if len(alike) == 1 else name

    @property
    def unknown_rest_zones(self) -> set[str]:
        return {name for name in self.rest_zones if self.zone_called(name) not in self.zones}
