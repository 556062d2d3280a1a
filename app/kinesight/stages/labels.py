"""`--classify` and `--segment`."""

from collections.abc import Callable

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.parts import Stage
from kinesight.core.reset import Reset
from kinesight.core.shapes import line_scale
from kinesight.settings import Settings
from kinesight.stages.plan_view import draw_plan
from kinesight_drivers.frames.frame import Pixels


def _draw_label(rgb: Pixels, packet: Packet) -> None:
    from kinesight.pose.drawing import draw_tag

    if (label := packet.extras.get("label")) is not None:
        draw_tag(rgb, str(label), 0, 0, (255, 255, 255), line_scale(rgb))


class LabelStage(Stage):
    name = "labels"
    fields = (
        Field("label", "person", safe=True),
        Field("label_score", "person", safe=True),
        Field("label", safe=True, draw=_draw_label),
        Field("label_score", safe=True),
        Field("segments", safe=True, column=False, draw=draw_plan),
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._classifiers: list[Callable[[Packet], None]] = []

    def reset(self, reason: Reset) -> None:
        self._classifiers = []

    def wants(self, packet: Packet) -> bool:
        return bool(self._settings.classify or self._settings.segment)

    def __call__(self, packet: Packet) -> None:
        if not self._classifiers:
            from kinesight.stages.classifiers import make_classifiers

            self._classifiers = make_classifiers(self._settings)
        for classify in self._classifiers:
            classify(packet)
