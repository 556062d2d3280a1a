"""Takes the poses from a camera that runs the network itself, and spares the detector."""

from kinesight.core.packet import Detection, Packet
from kinesight.core.parts import Stage
from kinesight.core.stats import Stats
from kinesight.settings import Settings


class SensorStage(Stage):
    """Sets `packet.detection`. The tracker carries people over a frame that has no outputs."""

    name = "sensor"

    def __init__(self, settings: Settings, stats: Stats) -> None:
        self._settings = settings
        self._stats = stats

    def wants(self, packet: Packet) -> bool:
        return self._settings.poses and packet.frame is not None and packet.frame.sensed is not None

    def __call__(self, packet: Packet) -> None:
        from kinesight.pose.sensor import decode_sensed

        frame = packet.frame
        assert frame is not None and frame.sensed is not None
        packet.wants_detection = False
        self._stats.drivers["inference"] = "imx500"
        if frame.sensed.tensors:
            settings = packet.settings or self._settings
            poses = decode_sensed(frame.sensed, (frame.width, frame.height), settings)
            packet.detection = Detection(poses, frame, packet.index, packet.t_us)
