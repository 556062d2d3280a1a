"""Settings of the sparse networks."""

from pathlib import Path

from pydantic import Field

from kinesight.settings.base import Section


class NetworkSettings(Section):
    heading = "Sparse networks"

    classify: Path | None = Field(None, description="Label events or poses with this model.")
    segment: Path | None = Field(None, description="Label depth points with this model.")
