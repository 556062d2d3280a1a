"""Sources that set their own pace: cameras, and files that act as one."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports
from kinesight.pipeline.live.specs import is_camera

if TYPE_CHECKING:
    from kinesight.pipeline.live.cameras import open_cameras
    from kinesight.pipeline.live.paced import as_camera

__all__ = ["as_camera", "is_camera", "open_cameras"]
__getattr__ = lazy_exports(__name__, {"cameras": ["open_cameras"], "paced": ["as_camera"]})
