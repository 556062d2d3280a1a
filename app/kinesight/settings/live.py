"""Settings of live sources."""

from pathlib import Path

from pydantic import Field, field_validator

from kinesight.settings.base import Section
from kinesight.settings.sizes import parse_size, tidy_size


class LiveSettings(Section):
    heading = "Cameras"

    realtime: bool = Field(False, description="Play a file at its own pace, as a camera would.")
    loop: bool = Field(False, description="Play a file as a camera, again and again.")
    camera_size: str | None = Field(
        None,
        description="Ask a Pi or USB camera for this WIDTHxHEIGHT, or its nearest. By default "
        "it is 640x480, or for a Pi camera 640 wide in the shape of its sensor.",
    )
    camera_fps: float = Field(
        30, ge=1, le=1000, description="Ask a Pi or USB camera for this rate, or its nearest."
    )
    camera_rotation: int = Field(
        0,
        ge=0,
        le=270,
        multiple_of=90,
        description="Turn the picture of a camera, video or image clockwise by 0, 90, 180 or 270 "
        "degrees. A recording already holds turned frames.",
    )
    camera_timeout_s: float = Field(
        2, ge=0.1, le=20, description="Reopen a camera that has been silent for this many seconds."
    )
    camera_ca: Path | None = Field(
        None,
        description="Trust the certificates in this PEM file for rtsps:// and https://: the "
        "camera's own, or its authority's.",
    )
    wait_for_camera: bool = Field(
        False,
        description="Wait for a camera that is missing at the start, as the service always does.",
    )

    @field_validator("camera_size")
    @classmethod
    def _tidy_camera_size(cls, text: str | None) -> str | None:
        return None if text is None else tidy_size(text)

    @property
    def camera_size_px(self) -> tuple[int, int]:
        return parse_size(self.camera_size or "640x480")
