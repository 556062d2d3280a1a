"""The schema of each of a recording's topics."""

from typing import Any

import orjson
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo
from foxglove_schemas_protobuf.ImageAnnotations_pb2 import ImageAnnotations
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from kinesight_drivers.recordings import topics

RAW_TOPICS: dict[str, Any] = {
    topics.VIDEO: CompressedVideo,
    topics.IMAGE: CompressedImage,
    topics.EVENTS: PointCloud,
    topics.EVENT_PICTURE: CompressedImage,
    topics.DEPTH: RawImage,
    **dict.fromkeys(topics.PLANES.values(), RawImage),
}
"""The topics that privacy forbids."""


def _object(**properties: str | dict[str, Any]) -> dict[str, Any]:
    types = {
        key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()
    }
    return {"type": "object", "properties": types}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


_NUMBERS = _array({"type": "number"})
_PERSON = _object(id="integer", score="number", box=_NUMBERS, detected="boolean")
_JSON_SCHEMAS = {
    topics.RESULTS: _object(
        frame="integer",
        t_us="integer",
        source="string",
        width="integer",
        height="integer",
        people=_array(_PERSON),
    ),
    topics.SETTINGS: _object(),
    topics.PACKET: _object(index="integer", first="boolean", still="boolean"),
}
TOPICS = (*RAW_TOPICS, topics.ANNOTATIONS, *_JSON_SCHEMAS)


def schema(topic: str) -> tuple[str, str, bytes]:
    """The name, encoding and text of a topic's schema."""
    if topic in _JSON_SCHEMAS:
        return f"kinesight.{topic[1:].title()}", "jsonschema", orjson.dumps(_JSON_SCHEMAS[topic])
    descriptor = RAW_TOPICS.get(topic, ImageAnnotations).DESCRIPTOR
    files = FileDescriptorSet()

    def add(file: Any) -> None:
        if all(known.name != file.name for known in files.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(files.file.add())

    add(descriptor.file)
    return descriptor.full_name, "protobuf", files.SerializeToString()
