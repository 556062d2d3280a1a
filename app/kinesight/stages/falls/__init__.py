"""Who has fallen, or lies where nobody should."""

from kinesight.stages.falls.stage import ALERTS, FallStage
from kinesight.stages.falls.store import AlertStore

__all__ = ["ALERTS", "AlertStore", "FallStage"]
