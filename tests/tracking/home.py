"""The clips of people at home, their variants, and still pictures as a camera would give them."""

import json
from functools import cache

import cv2
import numpy as np

from kinesight import Packet, Source
from kinesight.pose.skeleton import EDGES
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.video import VideoFile
from tests.reference import DATA


@cache
def labels():
    return json.loads((DATA / "home/labels.json").read_text())


class Frames(Source):
    """Pictures with their times in microseconds."""

    name = "frames"

    def __init__(self, timed):
        self._timed = timed

    def packets(self, start_us=0):
        for index, (t_us, rgb) in enumerate(self._timed):
            frame = ArrayFrame(rgb)
            yield Packet(self.name, index, int(t_us), frame.width, frame.height, frame)


def timed_frames(path, rate_hz=None):
    """A video's frames, or only as many as a slower camera would take."""
    due_us = 0
    for _, t_us, frame in VideoFile(path).frames():
        if t_us >= due_us:
            due_us += 1e6 / rate_hz if rate_hz else 0
            yield t_us, frame.rgb


def held(rgb, seconds, start_us=0, rate_hz=10, noise=4):
    """One picture for some seconds, under a sensor's noise."""
    rng = np.random.default_rng(0)
    grain = rng.normal(0, noise, (rgb.shape[0] + 256, *rgb.shape[1:])).astype(np.int16)
    for index, row in enumerate(rng.integers(0, 256, round(seconds * rate_hz))):
        noisy = cv2.add(rgb, grain[row : row + len(rgb)], dtype=cv2.CV_8U)
        yield start_us + index * 1_000_000 // rate_hz, noisy


def cut_out(rgb, pose, height_px):
    """The person at a `[17, 2]` pose as an RGBA picture of a given height."""
    points, mask = pose.astype(np.int32), np.zeros(rgb.shape[:2], np.uint8)
    thickness = int(0.11 * np.ptp(pose[:, 1]))
    cv2.polylines(mask, points[np.array(EDGES)], False, 255, thickness)
    cv2.fillConvexPoly(mask, cv2.convexHull(points[[5, 6, 11, 12, 0]]), 255)
    cv2.circle(mask, pose[:5].mean(axis=0).astype(int).tolist(), thickness, 255, cv2.FILLED)
    x, y, width, height = cv2.boundingRect(mask)
    rgba, zoom = np.dstack([rgb, mask])[y : y + height, x : x + width], height_px / height
    return cv2.resize(rgba, None, fx=zoom, fy=zoom)


def pasted(rgb, rgba, middle_x, top):
    shift = np.float32([[1, 0, middle_x - rgba.shape[1] / 2], [0, 1, top]])
    layer = cv2.warpAffine(rgba, shift, rgb.shape[1::-1])
    return np.where(layer[..., 3:] > 128, layer[..., :3], rgb)


def overlap(person, edges):
    """Intersection over union with a box given as left, top, right and bottom."""
    low, high, edges = person.box[:2], person.box[:2] + person.box[2:], np.array(edges)
    shared = np.maximum(np.minimum(high, edges[2:]) - np.maximum(low, edges[:2]), 0).prod()
    return float(shared / (person.box[2:].prod() + (edges[2:] - edges[:2]).prod() - shared))


def covers(people, edges):
    return any(overlap(person, edges) > 0.3 for person in people)
