"""Settings of the pose network and its decoder."""

from pydantic import Field

from kinesight.settings.base import Section


class PoseSettings(Section):
    heading = "Poses"

    poses: bool = Field(True, description="Look for people.")
