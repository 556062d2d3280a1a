"""Text in any script, as a mask to draw with."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kinesight_drivers.frames.frame import Pixels

_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
_PILLOWS = "Pillow's own"
_NO_GLYPH = "\uffff"
_PROBE_PX = 16


@lru_cache(256)
def text_mask(text: str, size_px: int) -> Pixels:
    """One line's coverage, from 0 to 255. Its height depends on `size_px` alone.

    A character that no installed font has is spelt as its code, so that names stay distinct.
    """
    spelt = "".join(each if _font_for(each) else _code(each) for each in " ".join(text.split()))
    masks = [_render(run, _load(font, size_px), size_px) for font, run in _runs(spelt or " ")]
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
            "no font has %r, so it is drawn as its code: install fonts-noto-core or -cjk", character
        )
    return found


@cache
def _fallbacks() -> list[str]:
    """The system's fonts, plain ones first."""
    paths = [path for folder in _FONT_FOLDERS for path in Path(folder).rglob("*.[to]t[fc]")]
    paths.sort(key=lambda p: ("Sans" not in p.stem, len(p.stem.replace("-Regular", "")), p))
    return list(map(str, paths))


@lru_cache(4096)
def _has(font: str, character: str) -> bool:
    if character == " " or (font == _PILLOWS and " " < character <= "~"):
        return True
    with suppress(OSError):  # a damaged font, or one with bitmaps of a fixed size
        # With no shaping, which would put a dotted circle beside a mark that the font lacks.
        plain = _load(font, _PROBE_PX, ImageFont.Layout.BASIC)
        glyph, missing = (_render(each, plain, _PROBE_PX) for each in (character, _NO_GLYPH))
        return not np.array_equal(glyph, missing)
    return False


def _render(text: str, font: ImageFont.FreeTypeFont, size_px: int) -> Pixels:
    image = Image.new("L", (round(font.getlength(text)) + 1, round(1.25 * size_px)))
    ImageDraw.Draw(image).text((0, round(0.95 * size_px)), text, 255, font, anchor="ls")
    return np.asarray(image)


@lru_cache(16)
def _load(
    font: str, size_px: int, layout: ImageFont.Layout | None = None
) -> ImageFont.FreeTypeFont:
    if font == _PILLOWS:
        return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size_px))
    return ImageFont.truetype(font, size_px, layout_engine=layout)
