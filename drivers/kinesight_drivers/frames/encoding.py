"""Pictures as bytes, for recordings and the page."""

import cv2

from kinesight_drivers.frames.frame import Pixels


def encode_picture(pixels: Pixels, kind: str, quality: int = 90) -> bytes:
    """An RGB or grey picture as `jpeg` or `png`; `quality` is JPEG's."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if kind == "jpeg" else []
    return cv2.imencode(f".{kind}", bgr, options)[1].tobytes()
