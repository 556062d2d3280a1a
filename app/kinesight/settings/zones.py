"""Settings of zones."""

from pydantic import Field

from kinesight.settings.base import Section


class ZoneSettings(Section):
    heading = "Zones"

    zones: dict[str, tuple[tuple[float, float], ...]] = Field({}, description="Named polygons.")
