"""Settings of the history, and of the clips of its events."""

import os
from datetime import datetime
from pathlib import Path

from pydantic import Field, field_validator

from kinesight.settings.base import Section

DEFAULT_DAYS = 30


def default_history() -> Path:
    """Where the service keeps its history unless `history` says otherwise."""
    folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0] or "/var/lib/kinesight"
    return Path(folder, "history.db")


class HistorySettings(Section):
    heading = "History and clips"

    history: Path | None = Field(
        None,
        description="Keep events and their totals in this SQLite file. The service keeps "
        "history.db in its state folder unless you name another.",
    )
    history_days: int | None = Field(
        None,
        ge=0,
        le=36_500,
        description="Keep events and clips for this many days before today; 0 keeps no history. "
        f"By default {DEFAULT_DAYS}, or the longer limit that the history has for this camera.",
    )
    camera_name: str = Field(
        "camera",
        min_length=1,
        max_length=64,
        description="What the history and the names of clips call this camera.",
    )
    filmed_at: datetime | None = Field(
        None,
        description="When a file's first frame was filmed, such as '2027-01-02 08:30'. "
        "Its results then have a time, as a camera's do.",
    )
    clip_dir: Path | None = Field(
        None, description="Save a video clip and a thumbnail of each event into this folder."
    )
    clip_events: tuple[str, ...] = Field(
        (),
        description="Save clips of these events only: fall, alert or door:enter, for example. "
        "May repeat.",
    )
    clip_before_s: float = Field(5, ge=0, le=60, description="Seconds of a clip before its event.")
    clip_after_s: float = Field(5, ge=0, le=300, description="Seconds of a clip after its event.")
    clip_max_gb: float = Field(
        1.0,
        ge=0.001,
        le=1e6,
        description="Delete the oldest clips to keep them all under this many gigabytes.",
    )
    clip_side_px: int = Field(
        640, ge=64, le=4096, description="Scale clips down until their longer side is this long."
    )
    clip_fps: float = Field(15, ge=1, le=120, description="The highest frame rate of a clip.")

    @property
    def history_file(self) -> Path | None:
        """The file to write to, if a history is kept."""
        return None if self.history_days == 0 else self.history

    @property
    def keeps_events(self) -> bool:
        return bool(self.history_file or self.clip_dir)

    @property
    def clip_choices(self) -> set[tuple[str, str]]:
        """`clip_events` as pairs of a place, which may be empty, and an event or its kind."""
        entries = (entry.casefold().rpartition(":") for entry in self.clip_events)
        return {
            (place.strip(), name.strip())
            for place, _, names in entries
            for name in names.split(",")
        }

    @field_validator("camera_name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not (name.strip() and name.isprintable()):
            raise ValueError("a name is made of printable characters")
        return name

    @field_validator("filmed_at")
    @classmethod
    def _check_year(cls, moment: datetime | None) -> datetime | None:
        if moment and not 1971 <= moment.year <= 2200:
            raise ValueError("write a date from 1971 to 2200, such as 2027-01-02 08:30")
        return moment
