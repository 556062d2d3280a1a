"""Settings of what is written."""

from pydantic import Field

from kinesight.settings.base import Section


class OutputSettings(Section):
    heading = "Output"

    out: tuple[str, ...] = Field(
        (),
        description="Write here, by extension: .jsonl, .csv, .mot, .mp4, .jpg, .png, .ply or "
        ".mcap; - prints JSONL. May repeat.",
    )
    append: bool = Field(
        False,
        description="Keep earlier outputs: add to text files and number the others. "
        "The service always does.",
    )
    speed: float = Field(
        1,
        ge=0.0001,
        le=1000,
        description="Play a drawn video, or a file on the page, this many times as fast; "
        "0.1 is slow motion. Results keep their times.",
    )
    privacy: bool = Field(
        False, description="Let only skeletons out: no pixels, events or depth, by any route."
    )
