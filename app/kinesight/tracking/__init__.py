"""People with lasting identities."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.tracking.bodies import body_boxes
    from kinesight.tracking.gate import ChangeDetector
    from kinesight.tracking.tracker import PersonTracker

__all__ = ["ChangeDetector", "PersonTracker", "body_boxes"]
__getattr__ = lazy_exports(
    __name__, {"bodies": ["body_boxes"], "gate": ["ChangeDetector"], "tracker": ["PersonTracker"]}
)
