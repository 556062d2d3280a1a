"""Synthetic data with known labels: noisy depth video, moving edges, and people who move."""

import json

import numpy as np

from kinesight.clips import PoseClip, write_clip
from kinesight.sparse.training.augment import elastic_field
from kinesight_drivers.events.layout import make_events

SHAPES = ("floor", "wall", "box", "ball", "pole")


def _surface(shape, size, count, rng):
    u, v, w = rng.uniform(-1, 1, (3, count))
    if shape == "floor":
        return np.column_stack([1.5 * u, 1.5 * v, 0 * w])
    if shape == "wall":
        return np.column_stack([1.5 * u, 1.5 + 0 * v, 0.6 + 0.6 * w])
    if shape == "pole":
        return np.column_stack(
            [0.3 * size * np.cos(np.pi * u), 0.3 * size * np.sin(np.pi * u), 2 * size * (1 + w)]
        )
    directions = rng.normal(size=(count, 3))
    length = np.linalg.norm(directions, np.inf if shape == "box" else 2, axis=1, keepdims=True)
    return size * (directions / length + [0, 0, 1])


def _turn(angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def room_sequence(rng, frames, noise_m=0.05):
    """A floor, a wall and six things, a third of them sliding, seen by a camera that moves.

    Colours are random for each thing, so they tell things apart but name no class. Each frame has
    new points, and its own Gaussian noise, elastic distortion and shift of colour.
    """
    places = rng.permutation([(x, y, 0) for x in (-1, 0, 1) for y in (-1, 0, 0.9)])
    things = [
        ("floor", 1, 900, np.zeros(3), np.eye(3), 0),
        ("wall", 1, 400, np.zeros(3), np.eye(3), 0),
    ]
    for place in places[:6]:
        speed = rng.uniform(-0.04, 0.04, 3) * [1, 1, 0] * (rng.random() < 1 / 3)
        turn = _turn(rng.uniform(0, np.pi))
        things.append((rng.choice(SHAPES[2:]), rng.uniform(0.2, 0.35), 130, place, turn, speed))
    paints = rng.uniform(0.1, 0.9, (len(things), 3))
    counts = [thing[2] for thing in things]
    labels = np.repeat([SHAPES.index(thing[0]) for thing in things], counts)
    for frame in range(frames):
        world = np.concatenate(
            [
                _surface(shape, size, count, rng) @ turn.T + place + speed * frame
                for shape, size, count, place, turn, speed in things
            ]
        )
        world += elastic_field(rng, 1.5, noise_m / 2)(world) + rng.normal(0, noise_m, world.shape)
        colours = np.repeat(paints, counts, axis=0) + rng.normal(0, 0.05, 3)
        colours += rng.normal(0, 0.05, colours.shape)
        turn, position = _turn(0.2 * frame), np.array([0.3 * frame, -3, 1.5])
        yield {
            "points": ((world - position) @ turn).astype(np.float32),
            "colours": (255 * colours.clip(0, 1)).astype(np.uint8),
            "labels": labels,
            "extrinsics": np.column_stack([turn, position]),
        }


def write_rooms(root, splits, frames):
    """`splits` says how many sequences each folder gets."""
    rng = np.random.default_rng(0)
    for split, sequences in splits.items():
        for sequence in range(sequences):
            folder = root / split / f"room{sequence}"
            folder.mkdir(parents=True)
            for index, arrays in enumerate(room_sequence(rng, frames)):
                np.savez(folder / f"{index}.npz", **arrays)
    (root / "classes.json").write_text(json.dumps(dict(enumerate(SHAPES))))
    return root


def sweep(direction, rng, duration_us=100_000, count=600, start_us=0):
    """An edge that crosses a 16x16 sensor. Only time tells "left" from "right"."""
    t = np.sort(rng.integers(0, duration_us, count))
    x = (t / duration_us * 14 + rng.uniform(0, 2, count)).astype(int)
    x = x if direction == "right" else 15 - x
    events = make_events(x, rng.integers(0, 16, count), rng.integers(0, 2, count), t + start_us)
    events["x"][0] = events["y"][0] = 15  # states the sensor's size
    return events


def write_sweeps(root, each=12):
    rng = np.random.default_rng(0)
    for direction in ("left", "right"):
        (root / direction).mkdir(parents=True)
        for index in range(each):
            np.save(root / direction / f"{index}.npy", sweep(direction, rng))
    return root


_STANDING = np.array(
    [(0, 0), (2, -2), (-2, -2), (4, 0), (-4, 0)]
    + [
        (side * x, y)
        for x, y in ((10, 12), (13, 28), (14, 44), (7, 46), (7, 68), (7, 92))
        for side in (1, -1)
    ]
)


def act(action, t_us, rng):
    """`[n, 17, 3]` keypoints of somebody who does "stand" or "wave", anywhere and at any size."""
    places = _STANDING + rng.normal(0, 0.5, (len(t_us), 17, 2))
    if action == "wave":
        places[:, 9, 0] += 15 * np.sin(t_us / 80_000 + rng.uniform(0, 6))
        places[:, 9, 1] -= 50
    places = places * rng.uniform(1, 3) + rng.uniform(100, 300, 2)
    return np.dstack([places, np.full((len(t_us), 17), 0.9)]).astype(np.float32)


def write_actions(root, each=12):
    rng, t_us = np.random.default_rng(0), np.arange(8) * 50_000
    for action in ("stand", "wave"):
        for index in range(each):
            clip = PoseClip(
                source=f"{action}{index // 2}.mp4",
                width=640,
                height=480,
                indices=np.arange(8),
                t_us=t_us,
                person_id=1,
                keypoints=act(action, t_us, rng),
            )
            write_clip(root / action / f"{index}.npz", clip)
    return root
