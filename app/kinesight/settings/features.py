"""Settings of the visual front end."""

from typing import Annotated, Literal

from pydantic import Field

from kinesight.settings.base import Live, Section


class FeatureSettings(Section):
    heading = "Features"

    features: bool = Field(False, description="Track corners from frame to frame.")
    frontend: Literal["auto", "software", "ev74"] = Field(
        "auto", description="Driver for corners and optical flow. auto takes the EV74 if it works."
    )
    max_features: Annotated[int, Live] = Field(
        300, ge=1, le=20_000, description="The most corners to track at once."
    )
    feature_threshold: Annotated[int, Live] = Field(
        20, ge=0, le=255, description="Least contrast of a new corner, in grey levels."
    )
    feature_spacing_px: Annotated[int, Live] = Field(
        10, ge=1, le=1000, description="Least distance from a new corner to any other."
    )
    feature_trail: int = Field(
        15, ge=1, le=300, description="Positions kept of each corner, and drawn as its trail."
    )
