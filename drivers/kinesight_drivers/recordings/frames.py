"""The pictures in a recording."""

from typing import cast

import cv2
import numpy as np
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage

from kinesight_drivers.frames.frame import Frame, Pixels


class RecordedFrame(Frame):
    """Decodes on first use, so a frame that no stage looks at costs nothing."""

    def __init__(self, width: int, height: int, message: bytes, pixel_aspect: float = 1.0) -> None:
        super().__init__(width, height)
        self.pixel_aspect = pixel_aspect
        self._data = CompressedImage.FromString(message).data

    def _make_rgb(self) -> Pixels:
        bgr = cv2.imdecode(np.frombuffer(self._data, np.uint8), cv2.IMREAD_COLOR)
        if bgr is None or bgr.shape[:2] != (self.height, self.width):
            raise ValueError(f"a recorded frame is not a {self.width}x{self.height} picture")
        return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr))
