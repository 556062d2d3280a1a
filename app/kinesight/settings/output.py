"""Settings of what is written."""

from pydantic import Field

from kinesight.settings.base import Section, SettingsError


class OutputSettings(Section):
    heading = "Output"

    out: tuple[str, ...] = Field(
        (),
        description="Write here, by extension: .jsonl, .csv, .json (COCO), .mot, .mp4, .jpg, "
        ".png, .ply or .mcap; the events go to .dat, .npy, .h5 or .events.csv; - prints JSONL. "
        "May repeat.",
    )
    append: bool = Field(
        False,
        description="Keep earlier outputs: add to text files and number the others. "
        "The service always does.",
    )
    out_max_gb: float | None = Field(
        None,
        ge=0.001,
        le=1e6,
        description="With a camera, split each growing file of out into parts, and delete the "
        "oldest to keep them under this many gigabytes. By default nothing is deleted.",
    )
    reserve_gb: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="With a camera, write no results, recordings or clips while their disk has "
        "fewer gigabytes free. By default 1, or 5% of a disk under 20 GB.",
    )
    speed: float = Field(
        1,
        ge=0.0001,
        le=1000,
        description="Play a drawn video, or a file on the page, this many times as fast; "
        "0.1 is slow motion. Results keep their times.",
    )
    privacy: bool = Field(
        False,
        description="Let out only skeletons and the fields that are declared safe: no pixels, "
        "events or depth, from any command.",
    )


def refuse_if_private(settings: Section | None, what: str) -> None:
    """For a command whose very purpose is to write pixels, events or depth."""
    if isinstance(settings, OutputSettings) and settings.privacy:
        raise SettingsError(f"{what}, which privacy forbids")
