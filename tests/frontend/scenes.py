"""Pictures whose motion and depth are known."""

import cv2
import numpy as np

FLOW_SCENES = ("Grove2", "Hydrangea", "RubberWhale", "Urban2")
FOCAL_PX, BASELINE_MM = 200.0, 60.0


def texture(width=160, height=120, seed=0):
    """Noise with detail at every scale of a pyramid."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(
            rng.normal(size=(height // cell + 2, width // cell + 2)),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for cell in (3, 6, 12, 24, 48)
    ]
    return np.clip(128 + 26 * sum(layers), 0, 255).astype(np.uint8)


def warped(image, matrix):
    size = image.shape[::-1]
    options = {"flags": cv2.INTER_LANCZOS4, "borderMode": cv2.BORDER_REPLICATE}
    return cv2.warpAffine(image, np.float64(matrix), size, **options)


def shifted(image, dx, dy):
    return warped(image, [[1, 0, dx], [0, 1, dy]])


def disparity_frame(shift_px=0, width=160, height=120):
    """A wall at 3 m, its right half at 1.5 m, and no depth in the top eight rows."""
    disparity = np.full((height, width), 4 * 32, np.uint16)
    disparity[:, width // 2 :] *= 2
    disparity[:8] = 0
    return {
        "y_src": shifted(texture(width, height), shift_px, 0),
        "u_src": np.full((height // 2, width // 2), 100, np.uint8),
        "v_src": np.full((height // 2, width // 2), 150, np.uint8),
        "disp_src": disparity,
        "bf_mm_src": np.float32([FOCAL_PX * BASELINE_MM]),
        "proj_src": np.float32([FOCAL_PX, width / 2, height / 2]),
    }


def write_disparity(path, shift_px=0, **changes):
    np.savez_compressed(path, **{**disparity_frame(shift_px), **changes})
    return path


def flow_pair(data, scene):
    """A Middlebury pair in grey, and its true flow `[height, width, 2]`, NaN where unknown."""
    folder = data / "flow" / scene
    first, second = (
        cv2.cvtColor(cv2.imread(str(folder / name)), cv2.COLOR_BGR2GRAY)
        for name in ("frame10.png", "frame11.png")
    )
    flow = np.fromfile(folder / "flow10.flo", "<f4")[3:].reshape(*first.shape, 2)
    return first, second, np.where(np.abs(flow) < 1e9, flow, np.nan)


def opencv_flow(first, second, seeds, win_half=10, max_level=3):
    """OpenCV's tracker, with TrackKLT's window, levels and stopping rule."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.03)
    window = (2 * win_half + 1,) * 2
    return cv2.calcOpticalFlowPyrLK(
        first, second, seeds, None, winSize=window, maxLevel=max_level, criteria=stop
    )


def known_seeds(candidates, flow):
    """The int32 candidates whose flow is known and ends in the picture, and where they truly go."""
    seeds = np.int32(candidates)
    truth = seeds + flow[seeds[:, 1], seeds[:, 0]]
    known = ((truth >= 0) & (truth <= (flow.shape[1] - 1, flow.shape[0] - 1))).all(axis=1)
    return seeds[known], truth[known]


def miss_px(points, status, truth):
    """A lost point misses by infinitely much."""
    return np.where(status.ravel() != 0, np.linalg.norm(points - truth, axis=1), np.inf)


def drift(packets):
    """The zoom and the centre's shift that `camera_motion` adds up to, and its share of frames."""
    motions = [packet.extras["camera_motion"] for packet in packets[1:]]
    total = np.eye(3)
    for motion in filter(None, motions):
        total = np.vstack([motion["matrix"], [0, 0, 1]]) @ total
    centre = np.array([packets[0].width / 2, packets[0].height / 2, 1])
    known = np.mean([motion is not None for motion in motions])
    return np.hypot(*total[:2, 0]), np.linalg.norm(total @ centre - centre), known
