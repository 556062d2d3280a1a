"""Who is in which zone."""

from kinesight.stages.zones.stage import ZoneStage

__all__ = ["ZoneStage"]
