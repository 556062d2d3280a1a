"""Settings of `kinesight clips`. They describe one job, so no settings file holds them."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from kinesight.settings.base import Section
from kinesight.settings.sizes import ANY_SIDES_PX, parse_size, tidy_size

_MOST_ITEMS = 1_000_000
_USED_BY = {
    "length": ("clip", "segments"),
    "step": ("clip", "full"),
    "every": ("clip",),
    "segments": ("segments",),
    "keep": ("segments",),
    "random": ("clip", "segments"),
}


class ClipSettings(Section):
    heading = "Clips"

    kind: Literal["video", "events", "poses"] | None = Field(
        None,
        description="What to sample: frames, event windows or each person's track. By default, "
        "frames of a video and windows of an event file.",
    )
    sampler: Literal["clip", "segments", "full"] = Field(
        "clip", description="One run of items, a snippet from each equal part, or everything."
    )
    length: int | None = Field(
        None, ge=1, description="Items in a clip (16 by default) or in each snippet (1)."
    )
    step: int = Field(1, ge=1, description="Take every Nth item, for clip and full.")
    segments: int = Field(8, ge=1, description="The number of equal parts.")
    keep: int | None = Field(None, ge=1, description="Take snippets from only N of the parts.")
    every: int | None = Field(
        None, ge=1, description="Start a clip at every Nth item, instead of one in the centre."
    )
    random: int | None = Field(
        None, ge=1, description="Draw N samples at random, instead of the central one."
    )
    seed: int = Field(0, ge=0, description="With the file's name, decides the random samples.")
    resize: str | None = Field(
        None, description="Scale frames: to WIDTHxHEIGHT, or the shorter side to one number."
    )
    min_poses: int | None = Field(
        None, ge=1, description="Leave out shorter tracks. By default, the items in one clip."
    )

    @property
    def run_length(self) -> int:
        """The items in a clip, or in one snippet."""
        return self.length or (16 if self.sampler == "clip" else 1)

    @property
    def items(self) -> int:
        """The fewest items in one sample."""
        return self.run_length * (self.keep or self.segments if self.sampler == "segments" else 1)

    @property
    def frame_size(self) -> int | tuple[int, int] | None:
        if self.resize is None:
            return None
        return (
            int(self.resize) if self.resize.isdecimal() else parse_size(self.resize, ANY_SIDES_PX)
        )

    @field_validator("resize")
    @classmethod
    def _tidy_size(cls, text: str | None) -> str | None:
        if text is None:
            return None
        text = text.replace(" ", "")
        if text.isdecimal() and int(text) in ANY_SIDES_PX:
            return text
        try:
            return tidy_size(text, ANY_SIDES_PX)
        except ValueError:
            raise ValueError("give WIDTHxHEIGHT or the shorter side, from 1 to 9999 px") from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key, samplers in _USED_BY.items():
            given = getattr(self, key) != type(self).model_fields[key].default
            if given and self.sampler not in samplers:
                raise ValueError(f"{key} goes with the sampler {' or '.join(samplers)}")
        if self.every and self.random:
            raise ValueError("choose between every and random")
        if (self.keep or 0) > self.segments:
            raise ValueError(f"cannot keep {self.keep} of {self.segments} segments")
        if self.resize and self.kind in ("events", "poses"):
            raise ValueError(f"resize is for frames, not {self.kind}")
        if self.min_poses and self.kind != "poses":
            raise ValueError("min_poses goes with the kind poses")
        if max(self.items, self.segments) * (self.random or 1) > _MOST_ITEMS:
            raise ValueError(f"the samples of one sequence may hold {_MOST_ITEMS:,} items in all")
        return self
