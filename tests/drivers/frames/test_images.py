import cv2
import numpy as np
import pytest
from PIL import Image

from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.images import read_image
from tests.media import number_of, numbered

PICTURE = numbered(77, 97, 65)
UNDONE_BY = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


@pytest.mark.parametrize("orientation", UNDONE_BY)
def test_exif_orientation_is_obeyed(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PICTURE).transpose(UNDONE_BY[orientation]).save(tmp_path / "a.JPG", exif=exif)
    frame = read_image(tmp_path / "a.JPG")
    assert (frame.width, frame.height, number_of(frame.rgb)) == (97, 65, 77)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "1", "RGBA", "CMYK"])
def test_every_colour_mode_reads_alike(tmp_path, mode):
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / "a.tiff")
    assert number_of(read_image(tmp_path / "a.tiff").rgb) == 77


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    deep = PICTURE.astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / "colour.png"), deep[..., ::-1])
    cv2.imwrite(str(tmp_path / "grey.png"), deep[..., 0])
    assert np.array_equal(read_image(tmp_path / "colour.png").rgb, PICTURE)
    assert np.array_equal(read_image(tmp_path / "grey.png").gray, PICTURE[..., 0])


def test_what_is_transparent_stays_unseen(tmp_path):
    alpha = np.zeros((65, 97), np.uint8)
    alpha[:10] = 255
    Image.fromarray(np.dstack([PICTURE, alpha])).save(tmp_path / "a.png")
    rgb = read_image(tmp_path / "a.png").rgb
    assert np.array_equal(rgb[:10], PICTURE[:10])
    assert (rgb[10:] == 255).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize(("keep", "cause"), [(0, "empty"), (2, "not a picture"), (1500, "cut")])
def test_a_broken_picture_is_named(tmp_path, name, keep, cause):
    path = tmp_path / name
    Image.fromarray(PICTURE).save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=f"{name} is {cause}"):
        read_image(path)


def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("L", (20_000, 2)).save(tmp_path / "wide.png")
    with pytest.raises(ValueError, match=r"wide\.png.*16384"):
        read_image(tmp_path / "wide.png")


def test_a_large_reduction_averages_and_keeps_positions():
    pixels = np.zeros((1000, 1600), np.uint8)
    pixels[:, ::2] = 100
    assert ArrayFrame(pixels).resized(177, 113).std() < 1
    pixels[:] = 0
    pixels[400:480, 1000:1080] = 255
    small = ArrayFrame(pixels).resized(177, 113)[..., 0].astype(float)
    centre_x = (small.sum(axis=0) @ np.arange(177)) / small.sum()
    assert centre_x == pytest.approx(1040 * 177 / 1600 - 0.5, abs=0.05)


@pytest.mark.parametrize("pixels", [np.zeros((4, 4, 3)), np.zeros((4, 4, 4), np.uint8)])
def test_arrays_are_never_reinterpreted(pixels):
    with pytest.raises(ValueError, match="a picture is uint8"):
        ArrayFrame(pixels)


def test_an_odd_tag_beside_the_orientation_does_no_harm(tmp_path):
    orientation, text_as_resolution = "0112 0003 00000001 00060000", "011a 0002 00000002 61000000"
    tags = bytes.fromhex(f"4d4d002a 00000008 0002 {orientation} {text_as_resolution} 00000000")
    Image.new("RGB", (64, 48)).save(tmp_path / "a.jpg", exif=b"Exif\0\0" + tags)
    assert read_image(tmp_path / "a.jpg").rgb.shape == (64, 48, 3)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_other_formats_are_turned_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(tmp_path / name, exif=exif)
    assert read_image(tmp_path / name).rgb.shape == (64, 48, 3)
