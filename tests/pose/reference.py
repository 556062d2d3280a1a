"""A slow, obvious decoder, drawn network outputs, and scoring against real labels."""

import contextlib
import csv
import io
import json

import numpy as np

from kinesight.pose import decode_poses
from kinesight.pose.model_files import load_stock
from kinesight.pose.models import MODELS
from kinesight.pose.skeleton import TREE
from kinesight.settings import PoseSettings
from kinesight_drivers.frames.images import read_image
from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_drivers.inference.network import Tensor
from kinesight_tools import strip

STOCK = "posenet_mobilenet_v1_075_{}_quant_decoder{}"

# A standing figure 200 px tall, as (x, y) from the point between its hips.
FIGURE = np.array(
    [(0, -90)]
    + [
        (side * x, y)
        for x, y in [
            (4, -94),
            (9, -91),
            (22, -65),
            (30, -32),
            (33, 0),
            (14, 0),
            (16, 50),
            (17, 106),
        ]
        for side in (1, -1)
    ],
    np.float32,
)


def draw_outputs(people, rows=31, columns=41):
    """What a perfect network would give: discs of 32 px, and offsets to the nearest person."""
    cells = 16.0 * np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
    towards = people[:, None, None] - cells[None, :, :, None]
    nearest = np.linalg.norm(towards, axis=-1).argmin(axis=0)
    short = np.take_along_axis(towards, nearest[None, ..., None], axis=0)[0]
    distance = np.linalg.norm(short, axis=-1)
    heatmaps = np.where(distance < 32, 5 - distance / 16, -6)
    mid = []
    for limbs in (TREE, [limb[::-1] for limb in TREE]):
        steps = np.stack(
            [people[nearest[..., a], b] - people[nearest[..., a], a] for a, b in limbs], 2
        )
        mid += [steps[..., 1], steps[..., 0]]
    return heatmaps, np.dstack([short[..., 1], short[..., 0]]), np.dstack(mid)


def decode_slowly(heatmaps, short, mid, max_poses, threshold, radius, steps):
    """Returns `(score, [17, 3])` for each pose. Works in pixels, at stride 16."""
    limit = 16.0 * (np.array(heatmaps.shape[1::-1]) - 1)

    def read(plane, point):
        along_rows = [np.interp(point[0] / 16, range(len(row)), row) for row in plane]
        return np.interp(point[1] / 16, range(len(plane)), along_rows)

    def move(point, offsets, y_channel, x_channel):
        step = [read(offsets[..., channel], point) for channel in (x_channel, y_channel)]
        return np.clip(point + step, 0, limit)

    def grow(pose, source):
        for limb, ends in enumerate(TREE):
            for channel, (start, target) in ((limb, ends), (32 + limb, ends[::-1])):
                if start == source and target not in pose:
                    pose[target] = move(pose[source], mid, channel, channel + 16)
                    for _ in range(steps):
                        pose[target] = move(pose[target], short, target, target + 17)
                    grow(pose, target)
        return pose

    def taken(point, kind, poses):
        return any(np.linalg.norm(pose[kind, :2] - point) <= radius for pose in poses)

    def sigmoid(logit):
        return 1 / (1 + np.exp(-logit))

    roots = [
        (logit, x, y, kind)
        for (y, x, kind), logit in np.ndenumerate(heatmaps)
        if sigmoid(logit) >= threshold
        and logit >= heatmaps[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2, kind].max()
    ]
    poses = []
    for _, x, y, kind in sorted(roots, reverse=True):
        root = move(np.array([16.0 * x, 16.0 * y]), short, kind, kind + 17)
        if len(poses) < max_poses and not taken(root, kind, poses):
            points = sorted(grow({kind: root}, kind).items())
            pose = np.array([[*at, sigmoid(read(heatmaps[..., k], at))] for k, at in points])
            poses += [pose] * bool(pose[:, 2].mean() >= threshold)
    poses.sort(key=lambda pose: -pose[:, 2].mean())
    scored = [
        (sum(pose[k, 2] for k in range(17) if not taken(pose[k, :2], k, poses[:rank])) / 17, pose)
        for rank, pose in enumerate(poses)
    ]
    return sorted((each for each in scored if each[0] >= threshold), key=lambda each: -each[0])


def recorded_outputs(path):
    with np.load(path) as stored:
        names = ("heatmaps", "short_offsets", "mid_offsets")
        parts = zip(names, stored["scales"], stored["zero_points"], strict=True)
        return [Tensor(stored[name][0], float(scale), float(zero)) for name, scale, zero in parts]


def dequantised(outputs):
    return [(values - np.float32(zero)) * np.float32(scale) for values, scale, zero in outputs]


def agreement_with_coral(data, decode):
    """How many poses Coral's decoder found, and how many of them `decode` gives within 0.05 px."""
    total = matched = 0
    for path in sorted(data.glob("decoder/*.npz")):
        outputs = recorded_outputs(path)
        for case in json.loads(path.with_suffix(".json").read_text()):
            options = {key: case[key] for key in ("max_poses", "score_threshold", "nms_radius")}
            poses = decode(outputs, **options)
            assert len(poses) == len(case["pose_scores"]), path.name
            for keypoints_yx, score in zip(case["keypoints_yx"], case["pose_scores"], strict=True):
                miss_px = np.abs(poses.keypoints[..., ::-1] - keypoints_yx).max(axis=(1, 2))
                total += 1
                matched += bool(np.any((miss_px < 0.05) & (abs(poses.scores - score) < 0.002)))
    return total, matched


def keypoints_near_corals_reference(data, mirror, height, width):
    from PIL import Image

    name = STOCK.format(f"{height}_{width}", "")
    picture = Image.open(mirror / "test_couple.jpg").resize((width, height), Image.NEAREST)
    network = CpuNetwork(strip((mirror / f"{name}.tflite").read_bytes()))
    found = decode_poses(*network.run(np.asarray(picture))).keypoints.reshape(-1, 2)
    with (data / f"coral_reference/{name}_reference.csv").open() as file:
        expected = [
            (float(row["keypoint_x"]), float(row["keypoint_y"])) for row in csv.DictReader(file)
        ]
    assert len(found) == len(expected) == 34
    return int((np.abs(found - expected).max(axis=1) <= 4).sum())


class Coco:
    """Keypoint AP by COCO's own code."""

    def __init__(self, data):
        from pycocotools.coco import COCO

        self._folder = data / "coco"
        with contextlib.redirect_stdout(io.StringIO()):
            self._labels = COCO(self._folder / "keypoints.json")
        self._labels.dataset.setdefault("info", {})
        self.ids = sorted(self._labels.imgs)

    def frame(self, image_id):
        return read_image(self._folder / "images" / self._labels.imgs[image_id]["file_name"])

    def average_precision(self, poses_by_id):
        return self.score(poses_by_id)[0]

    def score(self, poses_by_id):
        """AP, and the share of the poses that match a labelled person at a similarity of 0.5."""
        from pycocotools.cocoeval import COCOeval

        found = [
            {
                "image_id": image_id,
                "category_id": 1,
                "score": float(score),
                "keypoints": np.column_stack([keypoints, np.ones(17)]).ravel().tolist(),
            }
            for image_id, poses in poses_by_id.items()
            for keypoints, score in zip(poses.keypoints, poses.scores, strict=True)
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            scoring = COCOeval(self._labels, self._labels.loadRes(found), "keypoints")
            scoring.params.imgIds = list(poses_by_id)
            scoring.evaluate()
            scoring.accumulate()
            scoring.summarize()
        images = [each for each in scoring.evalImgs[: len(poses_by_id)] if each]
        hits = np.hstack(
            [each["dtMatches"][0][~each["dtIgnore"][0].astype(bool)] for each in images]
        )
        return float(scoring.stats[0]), float(np.mean(hits > 0))


def stock_file(name, file_format):
    """A built-in model's usual file, as the detector cuts it."""
    return load_stock(MODELS[name], MODELS[name].stock_file(file_format, PoseSettings()))
