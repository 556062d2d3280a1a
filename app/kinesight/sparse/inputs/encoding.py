"""What the encodings share."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """A part of a model's description. Fields have no defaults, so a file states everything."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
