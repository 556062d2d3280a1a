"""A scan's labelled points, seen from above."""

import numpy as np

from kinesight.core.packet import Packet
from kinesight_drivers.frames.frame import Pixels

_SHOWN_PERCENT = 98


def draw_plan(rgb: Pixels, packet: Packet) -> None:
    """The file's x runs to the right and its y upwards, in a colour for each class."""
    if packet.cloud is None or packet.point_labels is None:
        return
    from kinesight.pose.drawing import PALETTE, draw_tag

    known = packet.point_labels >= 0
    if known.any():
        places = packet.cloud.points[known, :2] * (1, -1)
        places = places - np.median(places, axis=0)
        reach = np.percentile(abs(places).max(axis=1), _SHOWN_PERCENT) or 1
        pixels = np.floor((places / reach + 1) / 2 * rgb.shape[1::-1]).astype(np.intp)
        shown = ((pixels >= 0) & (pixels < rgb.shape[1::-1])).all(axis=1)
        colours = np.take(PALETTE, packet.point_labels[known][shown], axis=0, mode="wrap")
        rgb[pixels[shown, 1], pixels[shown, 0]] = colours
    for place, name in enumerate(packet.extras["segments"]):
        draw_tag(rgb, name, 0, 18 * (place + 1), PALETTE[place % len(PALETTE)], 1)
