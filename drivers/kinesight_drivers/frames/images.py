"""Still pictures, read as a viewer shows them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels
from kinesight_drivers.frames.suffixes import IMAGE_SUFFIXES

__all__ = ["IMAGE_SUFFIXES", "read_image", "write_image"]


def read_image(path: Path | str) -> Frame:
    """Read a picture upright and in 8 bits, with white behind whatever is transparent."""
    with Path(path).open("rb") as file:
        try:
            image = Image.open(file)
            ImageOps.exif_transpose(image, in_place=True)
            return ArrayFrame(_pixels(image))
        except UnidentifiedImageError:
            problem = "is empty" if Path(path).stat().st_size == 0 else "is not a picture"
            raise ValueError(f"{path} {problem}") from None
        except (OSError, SyntaxError) as error:  # Pillow's two words for a broken file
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
