"""Settings of the person tracker."""

from pydantic import Field

from kinesight.settings.base import Section


class TrackingSettings(Section):
    heading = "Tracking"

    track: bool = Field(True, description="Give people in video lasting identities.")
