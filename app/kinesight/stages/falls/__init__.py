"""Who has fallen, or lies where nobody should."""

from kinesight.stages.falls.stage import FallStage
from kinesight.stages.falls.store import AlertStore

__all__ = ["AlertStore", "FallStage"]
