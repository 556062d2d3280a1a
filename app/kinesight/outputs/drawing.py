"""A packet as a picture."""

import numpy as np

from kinesight.core.packet import Packet
from kinesight.core.shapes import line_scale
from kinesight.pose.drawing import TRAIL, colour_of, draw_dots, draw_lines, draw_person
from kinesight_drivers.frames.frame import Pixels, resize


def draw(packet: Packet) -> Pixels:
    """Trails, skeletons and fields over the frame, with the events beside it if there are both."""
    events = packet.event_picture() if packet.event_picture else None
    if packet.frame is not None:
        canvas = packet.frame.rgb.copy()
    elif events is not None:
        canvas, events = resize(events, packet.width, packet.height).copy(), None
    else:
        canvas = np.zeros((packet.height, packet.width, 3), np.uint8)
    scale = line_scale(canvas)

    if packet.features is not None and len(packet.features.trails):
        draw_lines(canvas, packet.features.trails, TRAIL, scale)
        draw_dots(canvas, packet.features.points, TRAIL, 3 * scale)
    for rank, person in enumerate(packet.people):
        draw_person(canvas, person, colour_of(person, rank), scale)
    for field in packet.fields:
        if field.draw:
            field.draw(canvas, packet)

    if events is None:
        return canvas
    width = max(1, round(events.shape[1] * packet.height / events.shape[0]))
    return np.hstack([canvas, resize(events, width, packet.height)])
