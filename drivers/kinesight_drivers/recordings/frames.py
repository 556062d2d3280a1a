"""The pictures in a recording."""

from collections.abc import Generator, Iterable
from pathlib import Path

import orjson
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage

from kinesight_drivers.frames.encoding import decode_picture
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.series import RecordingSeries, StoredPacket

_SEEK_US = 500_000
"""About one chunk. A frame further ahead than this is reached sooner by seeking."""


class RecordedFrame(Frame):
    """Decodes on first use, so a frame that no stage looks at costs nothing."""

    def __init__(self, width: int, height: int, message: bytes, pixel_aspect: float = 1.0) -> None:
        super().__init__(width, height)
        self.pixel_aspect = pixel_aspect
        self._data = CompressedImage.FromString(message).data

    def _make_rgb(self) -> Pixels:
        rgb = decode_picture(self._data)
        if rgb.shape[:2] != (self.height, self.width):
            raise ValueError(f"a recorded frame is not a {self.width}x{self.height} picture")
        return rgb


class SeekableRecording:
    """The frames of a recording, or of a folder of segments, by number."""

    def __init__(self, path: Path) -> None:
        self._series = RecordingSeries(path)
        self._times_us = list(self._series.times_us(topics.CAMERA))
        if not self._times_us:
            raise ValueError(f"{path} holds no frames")
        self._path = path

    def __len__(self) -> int:
        return len(self._times_us)

    def frames(self, indices: Iterable[int]) -> Generator[tuple[int, int, Frame], None, None]:
        """Yield index, time since the first frame, and picture: each index once, lowest first."""
        packets, at_us = self._series.packets(), self._times_us[0]
        try:
            for index in sorted(set(indices)):
                t_us = self._times_us[index]
                if t_us - at_us > _SEEK_US:
                    packets.close()
                    packets = self._series.packets(t_us)
                packet = next((each for each in packets if each.t_us == t_us), None)
                if packet is None:
                    raise ValueError(f"{self._path} is damaged: it lists a frame that it lacks")
                at_us = t_us
                yield index, t_us - self._times_us[0], _frame(packet)
        finally:
            packets.close()


def _frame(packet: StoredPacket) -> Frame:
    with packet.reader.naming_damage():
        result = orjson.loads(packet.messages[topics.RESULTS])
        aspect = packet.details.get("pixel_aspect", 1.0)
        return RecordedFrame(
            result["width"], result["height"], packet.messages[topics.CAMERA], aspect
        )
