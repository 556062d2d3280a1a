"""The front end against OpenCV: speed, accuracy, and what the quality options keep."""

import time
from functools import partial
from itertools import islice

import cv2
import numpy as np

from kinesight import frontend
from kinesight_drivers.frames.video import VideoFile
from tests.benchmarks.harness import side_by_side, table
from tests.frontend import scenes
from tests.reference import DATA

SIZES = [(640, 480), (1280, 720)]
VIDEOS = [
    "mot/PETS09-S2L1/vtest.avi",
    "mot/MOT16-09/video.mp4",
    "clips/store_aisle_three_people.mp4",
    "clips/one_person_enter_leave.mp4",
]
cpu_times = partial(side_by_side, clock=time.thread_time)


def grey_frames(video, size, start, stop):
    frames = islice(VideoFile(DATA / video).frames(), start, stop)
    return [cv2.resize(frame.gray, size, interpolation=cv2.INTER_CUBIC) for _, _, frame in frames]


def good_features(image, count):
    return cv2.goodFeaturesToTrack(image, count, 0.001, 7)[:, 0]


def klt_race(first, second, count, **options):
    seeds = good_features(first, count)
    inputs = first[None], second[None], np.int32(seeds)[None]
    return (
        lambda: frontend.track_klt(*inputs, driver="software", **options),
        lambda: scenes.opencv_flow(first, second, seeds, **options),
    )


def depth_race(size):
    folder = DATA / "stereo/motorcycle"
    i420 = cv2.resize(cv2.imread(str(folder / "motorcycle_left.png")), size)
    i420 = cv2.cvtColor(i420, cv2.COLOR_BGR2YUV_I420)
    with np.load(folder / "motorcycle_disp.npz") as file:
        true_px = cv2.resize(file[file.files[0]], size, interpolation=cv2.INTER_NEAREST)
    coded = np.uint16(32 * np.nan_to_num(true_px + 31.086, posinf=0))
    width, height = size
    planes = i420[:height], *i420[height:].reshape(2, height // 2, width // 2)
    calibration = np.float32([995 * 193]), np.float32([995, 311, 255])
    q = np.array([[1, 0, 0, -311], [0, 1, 0, -255], [0, 0, 0, 995], [0, 0, 1 / 0.193 / 32, 0]])
    return (
        lambda: frontend.metoak_depth(*planes, coded, *calibration, driver="software"),
        lambda: (
            cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420),
            cv2.reprojectImageTo3D(coded.view(np.int16), q),
        ),
    )


def races(first, second):
    fast = cv2.FastFeatureDetector_create(30)
    orb = cv2.ORB_create(500, nlevels=1, fastThreshold=30)
    yield "TrackKLT, 500 points", "calcOpticalFlowPyrLK", klt_race(first, second, 500)
    small = klt_race(first, second, 64, win_half=7, max_level=2)
    yield "TrackKLT, 64 points, `win_half` 7, `max_level` 2", "calcOpticalFlowPyrLK", small
    for name, node, peer, call in [
        (
            "TrackDescriptor",
            frontend.track_descriptor,
            "ORB, one level",
            lambda: orb.detectAndCompute(first, None),
        ),
        ("GriderFast", frontend.grider_fast, "FastFeatureDetector", lambda: fast.detect(first)),
        (
            "FeatureHistogram",
            frontend.feature_histogram,
            "calcHist",
            lambda: cv2.calcHist([first], [0], None, [256], [0, 256]),
        ),
    ]:
        yield name, peer, (lambda node=node: node(first[None], driver="software"), call)


def speed_row(job, size, peer, timings):
    ours, theirs = np.transpose(timings)
    return {
        "Job": job,
        "Size": size,
        "OpenCV call": peer,
        "Kinesight, ms": 1e3 * ours.mean(),
        "OpenCV, ms": 1e3 * theirs.mean(),
        "Ratio": theirs.mean() / ours.mean(),
        "Least ratio": (theirs / ours).min(),
    }


@table
def frontend_speed():
    cv2.setNumThreads(1)
    rows = []
    for size in SIZES:
        timings = {}
        for video in VIDEOS:
            for job, peer, calls in races(*grey_frames(video, size, 40, 42)):
                timings.setdefault((job, peer), []).append(cpu_times(*calls, seconds=0.3))
        timings["MetoakDepth", "cvtColor, reprojectImageTo3D"] = [cpu_times(*depth_race(size))]
        label = "{}x{}".format(*size)
        rows += [speed_row(job, label, peer, each) for (job, peer), each in timings.items()]
    return rows


def opencv_tracker(frames):
    """The usual recipe for the same job, with corners topped up on every fifth frame."""
    points = np.empty((0, 2), np.float32)
    for index, frame in enumerate(frames):
        if len(points):
            moved, there, _ = scenes.opencv_flow(frames[index - 1], frame, points, 7)
            back, home, _ = scenes.opencv_flow(frame, frames[index - 1], moved, 7)
            ok = (there & home).ravel().astype(bool) & (np.linalg.norm(back - points, axis=1) <= 1)
            cv2.estimateAffinePartial2D(points[ok], moved[ok], ransacReprojThreshold=1.5)
            points = moved[ok]
        if index % 5 == 0 and len(points) < 300:
            free = np.full_like(frame, 255)
            for x, y in points.astype(int).tolist():
                cv2.circle(free, (x, y), 10, 0, -1)
            fresh = cv2.goodFeaturesToTrack(frame, 300 - len(points), 0.01, 10, mask=free)
            points = points if fresh is None else np.vstack([points, fresh[:, 0]])


def own_tracker(frames):
    tracker = frontend.FeatureTracker(frontend="software")
    for frame in frames:
        tracker(frame)


@table
def frontend_tools():
    cv2.setNumThreads(1)
    rows = []
    for size in SIZES:
        clips = [grey_frames(video, size, 40, 60) for video in VIDEOS[:2]]
        timings = [
            cpu_times(lambda c=c: own_tracker(c), lambda c=c: opencv_tracker(c)) for c in clips
        ]
        peer = "goodFeaturesToTrack, calcOpticalFlowPyrLK twice, estimateAffinePartial2D"
        label = "{}x{}".format(*size)
        rows.append(speed_row("FeatureTracker, a frame", label, peer, np.divide(timings, 20)))
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    for count in (500, 3000):
        a, b = np.random.default_rng(0).integers(0, 256, (2, count, 32), np.uint8)
        timings = cpu_times(
            lambda a=a, b=b: frontend.match_descriptors(a.view(np.int32), b.view(np.int32)),
            lambda a=a, b=b: matcher.match(a, b),
        )
        rows.append(speed_row("match_descriptors", f"{count} by {count}", "BFMatcher", [timings]))
    return rows


SEEDS = {
    "Shi-Tomasi": lambda image: cv2.goodFeaturesToTrack(image, 500, 0.01, 7)[:, 0],
    "GriderFast": lambda image: frontend.unpack_features(frontend.grider_fast(image[None]))[0][
        :, :2
    ],
    "Every 20 px": lambda image: (
        np.mgrid[8 : image.shape[1] : 20, 8 : image.shape[0] : 20].reshape(2, -1).T
    ),
}


def cases(kind):
    for scene in scenes.FLOW_SCENES:
        first, second, flow = scenes.flow_pair(DATA, scene)
        yield first, second, *scenes.known_seeds(SEEDS[kind](first), flow)


def own_misses(first, second, seeds, truth, **options):
    points, status = frontend.track_klt(first[None], second[None], seeds[None], **options)
    return scenes.miss_px(points[0], status, truth)


def opencv_misses(first, second, seeds, truth):
    return scenes.miss_px(*scenes.opencv_flow(first, second, np.float32(seeds))[:2], truth)


@table
def frontend_accuracy():
    rows = []
    for kind in SEEDS:
        misses = [(own_misses(*case), opencv_misses(*case)) for case in cases(kind)]
        pooled = [np.concatenate(each) for each in zip(*misses, strict=True)]
        for scene, (ours, theirs) in [
            ("**All**", pooled),
            *zip(scenes.FLOW_SCENES, misses, strict=True),
        ]:
            rows.append(
                {
                    "Seeds": kind,
                    "Scene": scene,
                    "Points": len(ours),
                    "Median error, px": np.median(ours),
                    "OpenCV's": np.median(theirs),
                    "Ratio": np.median(ours) / np.median(theirs),
                    "Within 1 px, %": 100 * np.mean(ours < 1),
                    "OpenCV's, %": 100 * np.mean(theirs < 1),
                }
            )
    return rows


def filmed_twice(photo, rng, turn_deg, zoom, noise):
    """Two half-size views of a photo, as a sensor would bin them, and the flow between them."""
    height, width = (side // 2 for side in photo.shape)
    photo = photo[: 2 * height, : 2 * width]
    matrix = cv2.getRotationMatrix2D((width, height), turn_deg, zoom)
    matrix[:, 2] += rng.uniform(-10, 10, 2)
    views = [
        cv2.resize(np.float32(each), (width, height), interpolation=cv2.INTER_AREA)
        for each in (photo, scenes.warped(photo, matrix))
    ]
    first, second = np.uint8(np.clip(np.rint(rng.normal(views, noise)), 0, 255))
    places = 2 * np.mgrid[:width, :height].T + 0.5
    return first, second, (places @ matrix[:, :2].T + matrix[:, 2] - places) / 2


@table
def frontend_warps():
    photos = [cv2.imread(str(path), 0) for path in sorted(DATA.glob("coco/**/*.jpg"))[:30]]
    rng, rows = np.random.default_rng(0), []
    for name, turn_deg, zoom, noise in [
        ("Shift", 0, 1, 0),
        ("Shift, with noise of 4 grey levels", 0, 1, 4),
        ("Shift, turn of 1°, zoom of 2%, noise of 2", 1, 1.02, 2),
    ]:
        ratios = []
        for photo in photos:
            first, second, flow = filmed_twice(photo, rng, turn_deg, zoom, noise)
            seeds = np.concatenate([find(first) for find in SEEDS.values()])
            case = first, second, *scenes.known_seeds(seeds, flow)
            ratios.append(np.median(own_misses(*case)) / np.median(opencv_misses(*case)))
        rows.append(
            {
                "Motion": name,
                "Median ratio": np.median(ratios),
                "Worst ratio": max(ratios),
                "Photos over 1.05": int(np.sum(np.greater(ratios, 1.05))),
            }
        )
    return rows


@table
def frontend_quality():
    everything = [case for kind in SEEDS for case in cases(kind)]

    def misses(**options):
        return np.concatenate([own_misses(*case, **options) for case in everything])

    def returns(first, second, seeds, _):
        flow = frontend.PointFlow(win_half=10, refine=True)
        return flow.track(flow.prepare(first), flow.prepare(second), seeds)[1]

    plain = misses()
    right, wrong = plain < 1, np.isfinite(plain) & (plain >= 1)
    settings = [{"error_threshold": each} for each in (20, 10, 5)]
    settings += [{"min_eig_threshold": each} for each in (1e-5, 1e-4, 1e-3)]
    settings += [{"require_convergence": True}, {"require_convergence": True, "max_iters": 5}]
    kept = {"none": np.isfinite(plain)}
    for options in settings:
        name = ", ".join(f"`{key}={value}`" for key, value in options.items())
        kept[name] = np.isfinite(misses(**options))
    kept["`PointFlow`'s return check"] = np.concatenate([returns(*case) for case in everything])
    return [
        {
            "Option": name,
            "Right tracks kept, %": 100 * mask[right].mean(),
            "Wrong tracks rejected, %": 100 * (~mask[wrong]).mean(),
            "Right among kept, %": 100 * right[mask].mean(),
        }
        for name, mask in kept.items()
    ]
