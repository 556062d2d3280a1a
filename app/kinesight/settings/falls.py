"""Settings of fall alerts."""

from typing import Annotated

from pydantic import Field

from kinesight.settings.base import Live, Section


class FallSettings(Section):
    heading = "Falls"

    falls: bool = Field(
        False, description="Report each person's posture, and alert when someone falls or lies."
    )
    down_s: Annotated[float, Live] = Field(
        10.0, ge=1, le=3600, description="Seconds of lying outside a rest zone that raise an alert."
    )
