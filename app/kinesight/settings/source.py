"""Settings of what is read."""

from typing import Annotated

from pydantic import Field

from kinesight.settings.base import Secret, Section


class SourceSettings(Section):
    heading = "Input"

    sources: Annotated[tuple[str, ...], Secret] = Field(
        (), description="Videos, images, folders, event files, recordings or cameras."
    )
    fps: float | None = Field(
        None,
        gt=0,
        le=10_000,
        description="Frames a second of what has no times of its own: images or depth frames, "
        "which it makes one sequence, raw streams such as H.264 or MJPEG, and arrays.",
    )
    start: float = Field(0, ge=0, description="Begin this many seconds into a file.")
    end: float | None = Field(None, gt=0, description="Stop this many seconds into the source.")
    flip: bool = Field(False, description="Mirror the picture left to right.")
