"""The pictures in a recording."""

from collections.abc import Generator, Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import orjson
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage

from kinesight_drivers.frames.encoding import decode_picture
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.reader import RecordingReader
from kinesight_drivers.recordings.series import RecordingSeries
from kinesight_drivers.recordings.video import VideoDecoder, VideoPicture

_SEEK_US = 500_000
"""About one chunk. A frame further ahead than this is reached sooner by seeking."""


class _StoredImage(Frame):
    """Decodes on first use, so a frame that no stage looks at costs nothing."""

    def __init__(self, width: int, height: int, message: bytes) -> None:
        super().__init__(width, height)
        self._data = CompressedImage.FromString(message).data

    def _make_rgb(self) -> Pixels:
        rgb = decode_picture(self._data)
        if rgb.shape[:2] != (self.height, self.width):
            raise ValueError(f"a recorded frame is not a {self.width}x{self.height} picture")
        return rgb


class FrameReader:
    """Gives the frames of one recording's packets."""

    def __init__(self, reader: RecordingReader) -> None:
        self._video = VideoDecoder(reader)

    def frame(self, time_ns: int, messages: Mapping[str, bytes]) -> Frame | None:
        """None if the packet has no frame, or one that damage to an earlier frame has spoilt."""
        result, details = (orjson.loads(messages[at]) for at in (topics.RESULTS, topics.PACKET))
        size = result["width"], result["height"]
        if topics.IMAGE in messages:
            frame: Frame = _StoredImage(*size, messages[topics.IMAGE])
        elif topics.VIDEO in messages and (
            decoded := self._video.decode(time_ns, messages[topics.VIDEO], details["video"])
        ):
            frame = VideoPicture(*size, decoded)
        else:
            return None
        frame.pixel_aspect = details.get("pixel_aspect", 1.0)
        return frame


class SeekableRecording:
    """The frames of a recording, or of a folder of segments, by number.

    Nothing stays open between calls, so it can be pickled, or shared by threads.
    """

    def __init__(self, path: Path) -> None:
        self._series = RecordingSeries(path)
        self._times_us = list(self._series.times_us(*topics.FRAMES))
        if not self._times_us:
            raise ValueError(f"{path} holds no frames")
        self._path = path

    def __len__(self) -> int:
        return len(self._times_us)

    def frames(self, indices: Iterable[int]) -> Generator[tuple[int, int, Frame], None, None]:
        """Yield index, time since the first frame, and picture: each index once, lowest first."""
        packets, at_us = self._series.packets(), self._times_us[0]
        reader_of = lru_cache(maxsize=1)(FrameReader)
        try:
            for index in sorted(set(indices)):
                t_us = self._times_us[index]
                if t_us - at_us > _SEEK_US:
                    packets.close()
                    packets = self._series.packets(t_us)
                packet = next((each for each in packets if each.t_us == t_us), None)
                frame = None
                if packet is not None:
                    with packet.reader.naming_damage():
                        frame = reader_of(packet.reader).frame(packet.time_ns, packet.messages)
                if frame is None:
                    raise ValueError(f"{self._path} is damaged: it lists a frame that it lacks")
                at_us = t_us
                yield index, t_us - self._times_us[0], frame
        finally:
            packets.close()
