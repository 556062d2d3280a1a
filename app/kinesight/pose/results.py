"""The core's `Poses`, as this package exports it on first use."""

from kinesight.core.poses import Poses

__all__ = ["Poses"]
