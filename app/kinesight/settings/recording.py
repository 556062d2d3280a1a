"""Settings of recordings."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from kinesight.settings.base import Section


class RecordingSettings(Section):
    heading = "Recording"

    record_dir: Path | None = Field(None, description="Record segments into this folder.")
    record_max_gb: float = Field(
        2.0,
        ge=0.001,
        le=1e6,
        description="Delete the oldest segments to keep them all under this many gigabytes.",
    )
    record_segment_s: float = Field(
        300, ge=1, le=86_400, description="Begin a new segment after this many seconds."
    )
    record_frames: Literal["h264", "jpeg", "png", "none"] = Field(
        "h264",
        description="How a recording stores frames. jpeg is several times larger than h264, and "
        "png is lossless, large and slow.",
    )
    record_quality: int = Field(
        90, ge=1, le=100, description="Quality of recorded frames, as h264 or jpeg."
    )
