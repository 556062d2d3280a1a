"""Settings of the visual front end."""

from pydantic import Field

from kinesight.settings.base import Section


class FeatureSettings(Section):
    heading = "Features and depth"

    features: bool = Field(False, description="Track corners from frame to frame.")
