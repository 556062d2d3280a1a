"""Settings of live sources."""

from pydantic import Field

from kinesight.settings.base import Section


class LiveSettings(Section):
    heading = "Cameras"

    realtime: bool = Field(False, description="Play a file at its own pace, as a camera would.")
    loop: bool = Field(False, description="Play a file as a camera, again and again.")
