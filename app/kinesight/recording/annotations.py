"""Skeletons, ids and corners as Foxglove draws them over the frame."""

import numpy as np
from foxglove_schemas_protobuf.Color_pb2 import Color
from foxglove_schemas_protobuf.ImageAnnotations_pb2 import ImageAnnotations
from foxglove_schemas_protobuf.PointsAnnotation_pb2 import PointsAnnotation

from kinesight.core.packet import Packet
from kinesight.pose.drawing import BONES, TRAIL, VISIBLE_SCORE, Colour, colour_of
from kinesight_drivers.arrays import Floats

_CENTRE = np.float32(0.5)
"""Foxglove counts from the picture's corner, and we from the first pixel's centre."""


def annotations_message(packet: Packet, time_ns: int) -> ImageAnnotations:
    message = ImageAnnotations()
    for rank, person in enumerate(packet.people):
        colour = _colour(colour_of(person, rank))
        visible = person.keypoints[:, 2] >= VISIBLE_SCORE
        ends = person.keypoints[BONES[visible[BONES].all(axis=1)].ravel(), :2]
        _add_points(message.points.add(type=PointsAnnotation.LINE_LIST), ends, colour)
        if person.id is not None:
            label = message.texts.add(text=str(person.id), font_size=14, text_color=colour)
            label.background_color.a = 0.6
            label.position.x, label.position.y = (person.box[:2] + _CENTRE).tolist()
    if packet.features is not None:
        corners = message.points.add(type=PointsAnnotation.POINTS)
        _add_points(corners, packet.features.points, _colour(TRAIL))
    for part in (*message.points, *message.texts):
        part.timestamp.FromNanoseconds(time_ns)
    return message


def _colour(rgb: Colour) -> Color:
    return Color(r=rgb[0] / 255, g=rgb[1] / 255, b=rgb[2] / 255, a=1)


def _add_points(annotation: PointsAnnotation, points: Floats, colour: Color) -> None:
    annotation.thickness = 2
    annotation.outline_color.CopyFrom(colour)
    for x, y in (points + _CENTRE).tolist():
        annotation.points.add(x=x, y=y)
