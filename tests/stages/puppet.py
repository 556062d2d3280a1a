"""A jointed figure in a room, seen through a pinhole camera.

A pose is the place of the hips (forward and up, in metres) and the pitch of each part in degrees:
0 points down, 90 forward and 180 up.
"""

import numpy as np

from kinesight.core.results import Person

WIDTH, HEIGHT = 640, 480

#                    forward, up, trunk, thigh, shin, upper arm, forearm
STAND = np.array([0, 0.85, 180, 0, 0, 0, 0])
BEND = np.array([-0.15, 0.83, 80, 15, 5, 0, 0])
SQUAT = np.array([-0.2, 0.35, 145, 95, -30, 40, 80])
CHAIR = np.array([-0.38, 0.5, 180, 85, 0, 10, 80])
CHAIR_REACH = np.array([-0.38, 0.5, 95, 85, 0, 10, 10])
FLOOR_SIT = np.array([-0.4, 0.12, 185, 130, 45, -20, -20])
ALL_FOURS = np.array([0.2, 0.45, 105, 0, -90, 0, 0])
PLANK = np.array([0.7, 0.38, 112, -68, -68, 0, 0])
PLANK_LOW = np.array([0.75, 0.16, 95, -85, -85, -95, 0])
ON_FRONT = np.array([0.75, 0.1, 90, -90, -90, -90, -90])
ON_BACK = np.array([-0.7, 0.1, 270, 90, 90, 90, 90])
KNEES_UP = np.array([-0.5, 0.1, 270, 140, 35, 90, 90])
BED_SIT = np.array([-0.4, 0.62, 180, 75, 0, 0, 0])
ON_BED = np.array([-0.9, 0.62, 270, 90, 90, 90, 90])


def joints_m(pose):
    """`[17, 3]`: sideways, up and forward."""

    def step(degrees, length):
        return length * np.array([0, -np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    forward, up, trunk, thigh, shin, upper_arm, forearm = pose
    hips = np.array([0, up, forward])
    shoulders, head = hips + step(trunk, 0.51), hips + step(trunk, 0.7)
    elbows, knees = shoulders + step(upper_arm, 0.29), hips + step(thigh, 0.39)
    pairs = [
        (head, 0.03),
        (head, 0.07),
        (shoulders, 0.18),
        (elbows, 0.21),
        (elbows + step(forearm, 0.25), 0.21),
        (hips, 0.1),
        (knees, 0.11),
        (knees + step(shin, 0.39), 0.11),
    ]
    sides = (np.add(at, [side * half, 0, 0]) for at, half in pairs for side in (1, -1))
    return np.array([head, *sides])


def seen(pose, *, id_=1, facing=90, camera_m=1.2, distance_m=3.5, shift_px=(0, 0), noise=None):
    """`facing` is 0 away from the camera, 90 to the right and 180 towards it."""
    side, up, forward = joints_m(pose).T
    turn, tilt = np.radians(facing), np.arctan2(camera_m - 0.7, distance_m)
    x = forward * np.sin(turn) + side * np.cos(turn)
    away, below = distance_m + forward * np.cos(turn) - side * np.sin(turn), camera_m - up
    depth = away * np.cos(tilt) + below * np.sin(tilt)
    y = below * np.cos(tilt) - away * np.sin(tilt)
    points = 500 * np.column_stack([x, y]) / depth[:, None] + [WIDTH / 2, HEIGHT / 2] + shift_px
    if noise is not None:
        points += noise.normal(0, 2.0, points.shape)
    inside = ((points >= 0) & (points < [WIDTH, HEIGHT])).all(axis=1)
    keypoints = np.column_stack([points, np.where(inside, 0.9, 0.05)]).astype(np.float32)
    box = np.hstack([points.min(axis=0), np.ptp(points, axis=0)]).astype(np.float32)
    return Person(id_, 0.8, box, keypoints)


def act(*script, rate_hz=15):
    """The poses of each frame, from a pose, the seconds to reach the next, that pose, and so on."""
    poses = []
    for start, seconds, end in zip(script[::2], script[1::2], script[2::2], strict=False):
        shares = np.arange(round(seconds * rate_hz)) / round(seconds * rate_hz)
        poses += [start + (end - start) * (3 * share**2 - 2 * share**3) for share in shares]
    return poses
