"""People, feature tracks and event tensors from frame and event cameras."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.pipeline.packet import Packet, Person
    from kinesight.pipeline.runner import Pipeline
    from kinesight.settings import Settings

__all__ = ["Packet", "Person", "Pipeline", "Settings"]
__getattr__ = lazy_exports(
    __name__,
    {
        "pipeline.packet": ["Packet", "Person"],
        "pipeline.runner": ["Pipeline"],
        "settings": ["Settings"],
    },
)
