"""The nodes written slowly and plainly, straight from the contract."""

import numpy as np

RING = [(0, -3), (1, -3), (2, -2), (3, -1), (3, 0), (3, 1), (2, 2), (1, 3)]
RING += [(-x, -y) for x, y in RING]


def fast_corners(image, threshold, border):
    height, width = image.shape
    scores = np.zeros((height, width), int)
    centre = image[3:-3, 3:-3].astype(int)
    ring = np.array([image[3 + y : height - 3 + y, 3 + x : width - 3 + x] for x, y in RING])
    for sign in (1, -1):
        for start in range(16):
            arc = sign * (ring[np.arange(start, start + 9) % 16] - centre)
            scores[3:-3, 3:-3] = np.maximum(scores[3:-3, 3:-3], arc.min(axis=0))
    return [
        (x, y, int(scores[y, x]))
        for y in range(border, height - border)
        for x in range(border, width - border)
        if scores[y, x] > threshold and scores[y, x] == scores[y - 1 : y + 2, x - 1 : x + 2].max()
    ]


def grider_fast(
    image, border=3, threshold=30, max_features=500, grid_x=8, grid_y=6, min_px_dist=10
):
    def rank(corner):
        return -corner[2], corner[1], corner[0]

    height, width = image.shape
    cells = {}
    for x, y, score in fast_corners(image, threshold, border):
        cell = y * grid_y // height * grid_x + x * grid_x // width
        cells.setdefault(cell, []).append((x, y, score))
    slots, extra = divmod(max_features, grid_x * grid_y)
    winners = []
    for cell, corners in cells.items():
        winners += sorted(corners, key=rank)[: slots + (cell < extra)]
    kept = []
    for x, y, score in sorted(winners, key=rank):
        if all((x - u) ** 2 + (y - v) ** 2 >= min_px_dist**2 for u, v, _ in kept):
            kept.append([x, y, score])
    return kept


def _brief_pattern():
    state = np.array([0x9E3779B9], np.uint32)
    draws = []
    for _ in range(1024):
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
        draws.append(int(state[0]) % 31 - 15)
    return np.reshape(draws, (256, 4))


BRIEF_PATTERN = _brief_pattern()


def brief(image, x, y):
    ax, ay, bx, by = BRIEF_PATTERN.T
    darker = image[y + ay, x + ax] < image[y + by, x + bx]
    return np.packbits(darker, bitorder="little").view("<i4").tolist()


def halve(image):
    padded = np.pad(image, 1, "edge").astype(int)
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return ((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:] + 8) // 16)[::2, ::2].astype(np.uint8)


def sample(image, x, y):
    """Bilinear, with the edge replicated without end."""
    height, width = image.shape
    x, y = np.clip(x, 0, width - 1), np.clip(y, 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    u, v = x - left, y - top
    upper = (1.0 - u) * image[top, left] + u * image[top, right].astype(float)
    lower = (1.0 - u) * image[bottom, left] + u * image[bottom, right].astype(float)
    return (1 - v) * upper + v * lower


def window(x, y, half):
    down, across = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    return x + across, y + down


def gradients(image, x, y, sample=sample):
    across = sample(image, x + 1, y) - sample(image, x - 1, y)
    return np.array([across, sample(image, x, y + 1) - sample(image, x, y - 1)]) / 2


def texture(image, seed, half):
    slopes = gradients(image, *window(*seed, half))
    return np.linalg.eigvalsh(slopes @ slopes.T)[0] / (2 * half + 1) ** 2 / 255**2


def residual(previous, current, seed, point, half):
    moved = sample(current, *window(*np.float64(point), half))
    return np.abs(sample(previous, *window(*seed, half)) - moved).mean()


def klt(previous, current, seed, win_half=10, max_level=3, max_iters=30):
    """Where the seed went (None if it is lost), and whether every level converged."""
    pairs = [(previous, current)]
    for _ in range(max_level):
        pairs.append(tuple(map(halve, pairs[-1])))
    flow, settled = np.zeros(2), True
    for level, (before, after) in reversed(list(enumerate(pairs))):
        x, y = window(seed[0] >> level, seed[1] >> level, win_half)
        if level:
            inside = (x >= 0) & (y >= 0) & (x < before.shape[1]) & (y < before.shape[0])
            x, y = x[inside], y[inside]
        slopes, template = gradients(before, x, y), sample(before, x, y)
        (xx, xy), (_, yy) = matrix = slopes @ slopes.T
        if xx * yy - xy * xy < 1e-6:
            return None, False
        flow *= 2
        for _ in range(max_iters):
            difference = template - sample(after, x + flow[0], y + flow[1])
            step = np.linalg.solve(matrix, slopes @ difference)
            flow += step
            if np.hypot(*step) < 0.03:
                break
        else:
            settled = False
    return seed + flow, settled


def sample_spline(image, x, y):
    """By the quadratic B-spline, with the edge replicated."""

    def spline(t):
        return np.where(abs(t) < 0.5, 0.75 - t**2, (1.5 - abs(t)) ** 2 / 2)

    taps = [(np.rint(x) + i, np.rint(y) + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    return sum(spline(x - u) * spline(y - v) * sample(image, u, v) for u, v in taps)


def refined(previous, current, seed, point, half):
    """Where the software driver's last step takes a point. This is not in the contract."""
    x, y = window(*seed, half)
    weight = (1.5 - abs(x - seed[0]) / (half + 1)) * (1.5 - abs(y - seed[1]) / (half + 1))
    slopes = gradients(previous, x, y, sample_spline)
    difference = sample_spline(previous, x, y) - sample_spline(current, *window(*point, half))
    step = np.linalg.solve(slopes * weight @ slopes.T, slopes * weight @ difference)
    moved = point + step * min(1, 0.1 / np.hypot(*step))
    return np.clip(moved, 0, np.array(current.shape[::-1]) - 1)
