"""People with lasting identities."""

from kinesight.tracking.boxes import body_boxes

__all__ = ["body_boxes"]
