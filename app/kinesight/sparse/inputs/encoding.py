"""What the encodings share."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """A part of a model's description. Only what format 1 lacks has a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
