"""COCO's format for keypoint results, which pycocotools scores."""

from pathlib import Path, PurePath

import orjson

from kinesight.core.packet import Packet
from kinesight.core.record import person_record
from kinesight.outputs.lines import LineOutput


class CocoOutput(LineOutput):
    """One JSON list, with a line for each person. It is closed after every frame."""

    footer = b"\n]\n"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_empty = True

    def header(self, packet: Packet) -> bytes:
        return b"["

    def write(self, packet: Packet) -> None:
        super().write(packet)
        self._is_empty &= not packet.people

    def lines(self, packet: Packet) -> bytes:
        image_id: int | str = packet.index
        if packet.still:  # COCO names each picture by its id.
            stem = PurePath(packet.source).stem
            number = stem.rpartition("_")[2] if stem.startswith("COCO_") else stem
            image_id = int(number) if number.isdecimal() and len(number) < 19 else stem
        results = [
            {
                "image_id": image_id,
                "category_id": 1,
                "keypoints": [number for keypoint in person["keypoints"] for number in keypoint],
                "score": person["score"],
                **({} if person["id"] is None else {"track_id": person["id"]}),
            }
            for person in map(person_record, packet.people)
        ]
        text = b"".join(b",\n" + orjson.dumps(result) for result in results)
        return text[1:] if self._is_empty else text
