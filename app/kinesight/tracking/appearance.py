"""What someone looks like: a colour histogram each for head, chest, belly, thighs and shins."""

import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.arrays import Floats
from kinesight_drivers.frames.frame import Frame, Pixels
from kinesight_drivers.jit import kernel

_PARTS, _LIGHTS, _TINTS = 5, 6, 5
LOOK_SIZE = _PARTS * _LIGHTS * _TINTS**2

# Strips to sample: part, the two joints whose middle each end is, the share of the way between
# the ends at which the strip starts and stops, and its half width in statures.
_STRIPS = (
    (0, 3, 4, 5, 6, -0.5, 0.3, 0.035),
    (1, 5, 6, 11, 12, 0.0, 0.5, 0.06),
    (2, 5, 6, 11, 12, 0.5, 1.0, 0.06),
    (3, 11, 11, 13, 13, 0.0, 1.0, 0.025),
    (3, 12, 12, 14, 14, 0.0, 1.0, 0.025),
    (4, 13, 13, 15, 15, 0.0, 1.0, 0.015),
    (4, 14, 14, 16, 16, 0.0, 1.0, 0.015),
)
_ALONG, _ACROSS = 8, 5
_SAMPLES = _ALONG * _ACROSS
_TINT_RANGE = 0.4
"""Colour differences, as a share of brightness, beyond which all count as fully saturated."""
_DARK_LEVELS = 30
"""Added to the brightness, so that the noise in dark clothes is not taken for colour."""


def describe_looks(frame: Frame, joints: Floats, statures: Floats) -> Floats:
    """`[n, LOOK_SIZE]` histograms. A part that lies outside the picture stays empty."""
    joints, statures = np.ascontiguousarray(joints), np.ascontiguousarray(statures)
    rows, columns, inside = _samples(joints, statures, frame.width, frame.height)
    return _histograms(frame.colours_at(rows, columns), inside)


@kernel(fastmath=True)
def look_distance(a: Floats, b: Floats) -> float:
    """Hellinger's, over the parts in both: 0 if equal, 1 if disjoint, and -1 if there are none."""
    shared, weight = 0.0, 0.0
    size = LOOK_SIZE // _PARTS
    for part in range(_PARTS):
        first, second = a[part * size : (part + 1) * size], b[part * size : (part + 1) * size]
        overlap, first_sum, second_sum = np.float32(0), np.float32(0), np.float32(0)
        for i in range(size):
            overlap += np.sqrt(first[i] * second[i])
            first_sum += first[i]
            second_sum += second[i]
        shared += float(overlap)
        weight += np.sqrt(first_sum * second_sum)
    return float(np.sqrt(max(0.0, 1 - shared / weight))) if weight > 0.1 else -1.0


@kernel
def _samples(
    joints: Floats, statures: Floats, width: int, height: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """`[n, strips * _SAMPLES]`: the row and column of each, and whether it is in the picture."""
    shape = len(joints), len(_STRIPS) * _SAMPLES
    rows, columns = np.zeros(shape, np.intp), np.zeros(shape, np.intp)
    inside = np.zeros(shape, np.bool_)
    for n in range(len(joints)):
        at = 0
        for _, a, b, c, d, start, stop, half_width in _STRIPS:
            first = (
                complex(joints[n, a, 0] + joints[n, b, 0], joints[n, a, 1] + joints[n, b, 1]) / 2
            )
            last = complex(joints[n, c, 0] + joints[n, d, 0], joints[n, c, 1] + joints[n, d, 1]) / 2
            sideways = (last - first) * (1j * half_width * statures[n] / (abs(last - first) + 1e-6))
            for i in range(_ALONG):
                middle = first + (last - first) * (start + (stop - start) * (i + 0.5) / _ALONG)
                for j in range(_ACROSS):
                    point = middle + sideways * (2 * j / (_ACROSS - 1) - 1) + (0.5 + 0.5j)
                    if 0 <= point.real < width and 0 <= point.imag < height:
                        rows[n, at], columns[n, at] = int(point.imag), int(point.real)
                        inside[n, at] = True
                    at += 1
    return rows, columns, inside


@kernel
def _histograms(colours: Pixels, inside: NDArray[np.bool_]) -> Floats:
    looks = np.zeros((len(colours), LOOK_SIZE), np.float32)
    for n in range(len(colours)):
        for at in range(colours.shape[1]):
            part, a, b = _STRIPS[at // _SAMPLES][:3]
            if inside[n, at]:
                _vote(looks[n], part, colours[n, at], (0.5 if a == b else 1.0) / _SAMPLES)
    return looks


@kernel
def _vote(look: Floats, part: int, pixel: Pixels, weight: float) -> None:
    """Share a pixel between the eight nearest bins, so that a slight change moves little."""
    red, green, blue = float(pixel[0]), float(pixel[1]), float(pixel[2])
    light = (red + green + blue) / 3
    per_level = 0.5 / (_TINT_RANGE * (light + _DARK_LEVELS))
    i, di = _bin(np.sqrt(light / 255), _LIGHTS)
    j, dj = _bin(0.5 + (red - green) * per_level, _TINTS)
    k, dk = _bin(0.5 + ((red + green) / 2 - blue) * per_level, _TINTS)
    for a in range(2):
        for b in range(2):
            share = weight * (di if a else 1 - di) * (dj if b else 1 - dj)
            at = ((part * _LIGHTS + i + a) * _TINTS + j + b) * _TINTS + k
            look[at] += share * (1 - dk)
            look[at + 1] += share * dk


@kernel
def _bin(value: float, bins: int) -> tuple[int, float]:
    position = min(max(value, 0.0), 0.9999) * (bins - 1)
    return int(position), position - int(position)
