"""Surgery on TensorFlow Lite files. Each function takes the bytes of a model."""

from kinesight_tools.as_json import from_json, to_json
from kinesight_tools.inspection import inspect
from kinesight_tools.quantize import to_int8
from kinesight_tools.surgery import cut, resize, strip

__all__ = ["cut", "from_json", "inspect", "resize", "strip", "to_int8", "to_json"]
