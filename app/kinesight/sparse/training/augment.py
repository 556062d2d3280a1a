"""Random changes that leave an example's labels true."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kinesight.sparse.inputs.clouds import Cloud
from kinesight.sparse.inputs.events import Recording
from kinesight.sparse.inputs.poses import Movement
from kinesight_drivers.events.layout import as_words, from_words, join, make_events

Points = NDArray[np.floating[Any]]

MAX_SPEED_UP = 1.16


def _similarity(rng: Generator, max_turn_rad: float) -> Points:
    """A 2D rotation, scaled by up to a tenth."""
    turn = rng.uniform(-max_turn_rad, max_turn_rad)
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([[cos, -sin], [sin, cos]], np.float64) * rng.uniform(0.9, 1.1)


def elastic_field(rng: Generator, wavelength: float, size: float) -> Callable[[Points], Points]:
    """A smooth random displacement with the standard deviation `size` along each axis.

    It is a sum of plane waves, which unlike a grid of noise costs the same for any extent.
    """
    waves = 6
    directions = rng.normal(0, 2 * np.pi / wavelength / 3**0.5, (3, waves))
    phases = rng.uniform(0, 2 * np.pi, waves)
    amplitudes = rng.normal(0, size * (2 / waves) ** 0.5, (waves, 3))
    return lambda points: np.sin((points @ directions + phases).astype(np.float32)) @ amplitudes


def vary_clouds(frames: Sequence[Cloud], voxel_m: float, rng: Generator) -> list[Cloud]:
    """Scaling, rotation about gravity, translation, elastic distortion, chromatic shift and jitter.

    All but the jitter are the same in each frame, so that still things stay still.
    """
    motion = np.zeros((3, 4))
    motion[:2, :2] = _similarity(rng, np.pi)
    motion[2, 2] = np.hypot(*motion[0, :2])
    # Large enough to change the alignment with strides, but too small to distort heights.
    motion[:, 3] = rng.uniform(-1, 1, 3) * voxel_m * np.array([16, 16, 1])
    fine = elastic_field(rng, 20 * voxel_m, 0.25 * voxel_m)
    coarse = elastic_field(rng, 80 * voxel_m, 0.5 * voxel_m)
    tint = rng.uniform(-0.05, 0.05, 3)

    def vary(cloud: Cloud) -> Cloud:
        points, colours = cloud.moved(motion).points, cloud.colours
        if colours is not None:
            jitter = 0.03 * rng.standard_normal(colours.shape, np.float32)
            colours = np.clip(colours + tint[: colours.shape[1]] + jitter, 0, 1)
        return Cloud(points + fine(points) + coarse(points), colours, cloud.labels)

    return [vary(cloud) for cloud in frames]


def vary_events(recording: Recording, rng: Generator) -> Recording:
    """Scaling, a small rotation, translation, another speed, lost events and noise."""
    events, size = recording.events, np.array(recording.size)[:, None]
    centred = np.stack([events["x"], events["y"]]) + 0.5 - size / 2
    shift = size * (0.5 + rng.uniform(-0.08, 0.08, (2, 1)))
    places = _similarity(rng, np.radians(12)) @ centred + shift
    kept = ((places >= 0) & (places < size)).all(axis=0)
    kept &= rng.random(len(events), np.float32) >= rng.uniform(0, 0.3)
    if not kept.any():
        return recording
    varied = from_words(as_words(events).compress(kept, axis=0))
    varied["x"], varied["y"] = places.compress(kept, axis=1)
    varied["t"] = (varied["t"] - events["t"][0]) / rng.uniform(1 / MAX_SPEED_UP, MAX_SPEED_UP)
    count = int(len(varied) * max(rng.uniform(-0.2, 0.2), 0))
    highest = (*recording.size, 2, varied["t"][-1] + 1)
    noise = make_events(*(rng.integers(0, high, count) for high in highest))
    return recording._replace(events=join([varied, noise]))


def vary_poses(clip: Movement, rng: Generator) -> Movement:
    """A small rotation, another build, jitter and lost keypoints. Left and right are kept."""
    keypoints = np.nan_to_num(clip.keypoints)
    linear = _similarity(rng, np.radians(10)) * [rng.uniform(0.85, 1.15), 1]
    places = keypoints[..., :2] @ linear.T
    keypoints[..., :2] = places + rng.normal(0, 0.02 * places.std(axis=1).max(), places.shape)
    keypoints[..., 2] *= rng.random(keypoints.shape[:2]) > 0.05
    return Movement(keypoints, clip.t_us)
