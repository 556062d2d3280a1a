"""Who crosses which line."""

from kinesight.stages.lines.stage import LineStage

__all__ = ["LineStage"]
