"""Surgery on TensorFlow Lite files. Each function takes the bytes of a model."""

from kinesight_tools.quantize import to_int8
from kinesight_tools.surgery import resize, strip

__all__ = ["resize", "strip", "to_int8"]
