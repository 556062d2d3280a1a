"""Still pictures, read as a viewer shows them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels

_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: Path | str) -> Frame:
    """Read a picture upright and in 8 bits, with white behind whatever is transparent."""
    with opened_image(path) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            logging.getLogger(__name__).warning("%s has several pages: reading the first", path)
        return upright_frame(image)


def upright_frame(image: Image.Image) -> Frame:
    image.load()  # Loading applies a TIFF's orientation.
    # Pillow's own `exif_transpose` also rewrites the other tags, and fails on odd ones.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation))
    return ArrayFrame(_pixels(image if turn is None else image.transpose(turn)))


@contextmanager
def opened_image(path: Path | str) -> Iterator[Image.Image]:
    """Any failure inside the block becomes a ValueError that names the file."""
    with Path(path).open("rb") as file:
        try:
            yield Image.open(file)
        except UnidentifiedImageError:
            problem = "is empty" if Path(path).stat().st_size == 0 else "is not a picture"
            if Path(path).suffix.lower() in (".heic", ".heif"):
                problem = "is HEIF, which cannot be read: convert it to JPEG"
            raise ValueError(f"{path} {problem}") from None
        except (OSError, SyntaxError, EOFError) as error:  # Pillow raises these for a broken file.
            raise ValueError(f"{path} is cut or damaged: {error}") from error
        except (ValueError, Image.DecompressionBombError) as error:
            raise ValueError(f"{path}: {error}") from error


def write_image(path: Path | str, rgb: Pixels) -> None:
    """Write in the format that the name's ending gives."""
    Image.fromarray(rgb).save(path, quality=92, compress_level=3)


def _pixels(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips
        return np.asarray(np.asarray(image).clip(0, 0xFFFF) >> 8, np.uint8)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode in ("RGB", "L") else image.convert("RGB"))
