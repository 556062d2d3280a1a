"""People, feature tracks and event tensors from frame and event cameras."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.outputs.drawing import draw
    from kinesight.outputs.record import to_record
    from kinesight.pipeline.packet import Packet, Person
    from kinesight.pipeline.parts import Output, Source
    from kinesight.pipeline.runner import Pipeline
    from kinesight.settings import Settings

__all__ = ["Output", "Packet", "Person", "Pipeline", "Settings", "Source", "draw", "to_record"]
__getattr__ = lazy_exports(
    __name__,
    {
        "outputs.drawing": ["draw"],
        "outputs.record": ["to_record"],
        "pipeline.packet": ["Packet", "Person"],
        "pipeline.parts": ["Output", "Source"],
        "pipeline.runner": ["Pipeline"],
        "settings": ["Settings"],
    },
)
