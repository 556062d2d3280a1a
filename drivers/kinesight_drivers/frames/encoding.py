"""Pictures as bytes, for recordings and the page."""

from typing import cast

import cv2
import numpy as np

from kinesight_drivers.frames.frame import Pixels


def encode_picture(pixels: Pixels, kind: str, quality: int = 90) -> bytes:
    """An RGB or grey picture as `jpeg` or `png`; `quality` is JPEG's."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if kind == "jpeg" else []
    return cv2.imencode(f".{kind}", bgr, options)[1].tobytes()


def decode_picture(data: bytes) -> Pixels:
    """The RGB picture in what `encode_picture` made."""
    bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if bgr is None:
        raise ValueError("a stored picture is neither JPEG nor PNG")
    return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr))
