"""Who has fallen, or lies where nobody should."""

from kinesight.stages.falls.stage import FallStage

__all__ = ["FallStage"]
