"""Text in any script, as a mask to draw with."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kinesight_drivers.frames.frame import Pixels

_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts")
_PILLOWS, _OPENCVS = "Pillow's own", "OpenCV's own"
_NO_GLYPH = "\uffff"
_PROBE_PX = 16


@lru_cache(256)
def text_mask(text: str, size_px: int) -> Pixels:
    """One line's coverage, from 0 to 255. Its height depends on `size_px` alone.

    A character that no installed font has is spelt as its code, so that names stay distinct.
    """
    spelt = "".join(each if _font_for(each) else _code(each) for each in " ".join(text.split()))
    masks = [_render(run, font, size_px) for font, run in _runs(spelt or " ")]
    return np.hstack(masks)


def _code(character: str) -> str:
    return f"\\u{ord(character):04x}"


def _runs(text: str) -> Iterator[tuple[str, str]]:
    """Split as seldom as the fonts allow, since letters are joined and ordered within a run."""
    needed = [_font_for(each) or _PILLOWS for each in text]
    font, start = next((each for each in needed if each != _PILLOWS), _PILLOWS), 0
    for index, character in enumerate(text):
        if not _has(font, character):
            if index > start:
                yield font, text[start:index]
            font, start = needed[index], index
    yield font, text[start:]


@lru_cache(4096)
def _font_for(character: str) -> str | None:
    if _has(_PILLOWS, character):
        return _PILLOWS
    found = next((font for font in _fallbacks() if _has(font, character)), None)
    if found is None:
        logging.getLogger(__name__).warning(
            "no font has %r, so it is drawn as its code: install fonts-noto", character
        )
    return found


@cache
def _fallbacks() -> list[str]:
    """The system's fonts, plain ones first, and then the Chinese font that OpenCV 5 brings."""
    paths = [
        path
        for folder in _FONT_FOLDERS
        for path in Path(os.path.expanduser(folder)).rglob("*.[to]t[fc]")  # noqa: PTH111
    ]
    paths.sort(key=lambda p: ("Sans" not in p.stem, len(p.stem.replace("-Regular", "")), p))
    return [*map(str, paths), *[_OPENCVS] * hasattr(cv2, "FontFace")]


@lru_cache(4096)
def _has(font: str, character: str) -> bool:
    if character == " " or (font == _PILLOWS and " " < character <= "~"):
        return True
    with suppress(OSError, ValueError):  # a damaged font, or one with bitmaps of a fixed size
        if character.isprintable() or font != _OPENCVS:
            glyph, missing = (_render(each, font, _PROBE_PX) for each in (character, _NO_GLYPH))
            return not np.array_equal(glyph, missing)
    return False


def _render(text: str, font: str, size_px: int) -> Pixels:
    height, baseline = round(1.25 * size_px), round(0.95 * size_px)
    if font == _OPENCVS:
        face = _opencv_face()
        width = cv2.getTextSize((0, 0), text, (0, baseline), face, size_px)[2]  # type: ignore
        mask = np.zeros((height, width + 1), np.uint8)
        cv2.putText(mask, text, (0, baseline), 255, face, size_px)  # type: ignore
        return mask
    loaded = _load(font, size_px)
    image = Image.new("L", (round(loaded.getlength(text)) + 1, height))
    ImageDraw.Draw(image).text((0, baseline), text, 255, loaded, anchor="ls")
    return np.asarray(image)


@cache
def _opencv_face() -> object:
    return vars(cv2)["FontFace"]("uni")


@lru_cache(16)
def _load(font: str, size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if font == _PILLOWS:
        return ImageFont.load_default(size_px)
    return ImageFont.truetype(font, size_px)
