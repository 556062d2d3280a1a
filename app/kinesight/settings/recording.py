"""Settings of continuous recording."""

from pathlib import Path

from pydantic import Field

from kinesight.settings.base import Section


class RecordingSettings(Section):
    heading = "Recording"

    record_dir: Path | None = Field(None, description="Record segments into this folder.")
