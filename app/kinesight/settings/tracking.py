"""Settings of the person tracker."""

from pydantic import Field

from kinesight.settings.base import Section


class TrackingSettings(Section):
    heading = "Tracking"

    track: bool = Field(True, description="Give people in video lasting identities.")
    track_memory_s: float = Field(
        10,
        ge=0,
        le=600,
        description="Seconds for which someone who is out of sight can get their id back.",
    )
    follow: bool = Field(
        True,
        description="Keep hold of people who fall, lie or bend with a second model, and search "
        "turned pictures for those who are not upright.",
    )
    angles: bool = Field(
        False, description="Add the angles of each person's knees, hips, elbows and shoulders."
    )
    smooth: bool = Field(True, description="Steady the keypoints and boxes of tracked people.")
    detect_every: int = Field(
        1,
        ge=1,
        le=1000,
        description="Run the network on one frame in this many; optical flow fills the rest.",
    )
    gate: bool = Field(
        True,
        description="Run the network only on the regions of the picture that have changed, "
        "and rest it while nothing moves.",
    )
