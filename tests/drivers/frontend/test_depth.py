"""MetoakDepth."""

import cv2
import numpy as np
import pytest

from kinesight.frontend import metoak_depth
from tests.frontend.scenes import disparity_frame

pytestmark = pytest.mark.kernels


def depth(driver, **changes):
    height, width = changes["disp_src"].shape if "disp_src" in changes else (120, 160)
    return metoak_depth(*{**disparity_frame(0, width, height), **changes}.values(), driver=driver)


@pytest.mark.parametrize("bf_mm", [0.01, 1234.5, 192_031.75, 3e38])
def test_every_disparity_rounds_to_its_millimetre_and_saturates(driver, bf_mm):
    disparity = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    _, depth_mm, _ = depth(driver, disp_src=disparity, bf_mm_src=np.float32([bf_mm]))
    top, bottom = float(np.float32(bf_mm)).as_integer_ratio()
    exact = [min((64 * top + bottom * d) // (2 * bottom * d), 65535) for d in range(1, 65536)]
    assert depth_mm.ravel().tolist() == [0, *exact]


def test_xyz_is_in_metres_unrounded_unsaturated_and_nan_without_disparity(driver):
    disparity = np.full((8, 10), 7 * 32, np.uint16)
    disparity[0, :2] = 0, 1
    rgb, depth_mm, xyz = depth(driver, disp_src=disparity, proj_src=np.float32([50, 4, 2.5]))
    assert [(each.dtype, each.shape) for each in (rgb, depth_mm, xyz)] == [
        (np.uint8, (8, 10, 3)),
        (np.uint16, (8, 10)),
        (np.float32, (8, 10, 3)),
    ]
    assert depth_mm[0, :3].tolist() == [0, 65535, 1714]
    assert np.isnan(xyz[0, 0]).all()
    assert xyz[0, 1, 2] == 384
    np.testing.assert_allclose(xyz[7, 9], np.array([5 / 50, 4.5 / 50, 1]) * 12 / 7, rtol=1e-6)


def test_calibration_may_change_between_frames(driver):
    assert depth(driver)[1][50, 10] == 3000
    assert depth(driver, bf_mm_src=np.float32([6000]))[1][50, 10] == 1500


def test_colours_are_bt601_in_limited_range_from_strided_planes(driver):
    rng = np.random.default_rng(0)
    y = rng.integers(16, 236, (10, 28), np.uint8)[:, ::2]
    u, v = rng.integers(16, 241, (5, 7, 2), np.uint8).transpose(2, 0, 1)
    rgb, _, _ = depth(driver, y_src=y, u_src=u, v_src=v, disp_src=np.ones((10, 14), np.uint16))
    luma = (y - 16.0) * 255 / 219
    blue, red = (np.kron(plane - 128.0, np.ones((2, 2))) * 255 / 224 for plane in (u, v))
    expected = [luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue]
    np.testing.assert_allclose(rgb, np.clip(np.dstack(expected), 0, 255), atol=1)


def test_a_real_scene_agrees_with_its_calibration(driver, data):
    focal, cx, cy, offset, baseline_mm = 994.978, 311.193, 254.877, 31.086, 193.001
    with np.load(data / "stereo/motorcycle/motorcycle_disp.npz") as file:
        true_px = file[file.files[0]][:500, :740].astype(np.float64) + offset
    known = np.isfinite(true_px)
    coded = np.rint(np.where(known, true_px, 0) * 32).astype(np.uint16)
    calibration = {
        "bf_mm_src": np.float32([focal * baseline_mm]),
        "proj_src": np.float32([focal, cx, cy]),
    }
    _, depth_mm, xyz = depth(driver, disp_src=coded, **calibration)

    true_mm = focal * baseline_mm / true_px[known]
    half_a_step_mm = true_mm / coded[known] / 2
    assert (np.abs(depth_mm[known] - true_mm) <= 0.501 + half_a_step_mm).all()
    assert not depth_mm[~known].any()
    q = np.array([[1, 0, 0, -cx], [0, 1, 0, -cy], [0, 0, 0, focal], [0, 0, 1e3 / baseline_mm, 0]])
    expected = cv2.reprojectImageTo3D(coded / np.float32(32), q)
    np.testing.assert_allclose(xyz[known], expected[known], atol=1e-5)
