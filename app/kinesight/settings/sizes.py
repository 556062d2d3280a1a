"""Reading a size in pixels, such as `640x480`, for every setting and flag that takes one."""

import re

# The lengths that a side may have.
PICTURE_SIDES_PX = range(33, 4098)
ANY_SIDES_PX = range(1, 10_000)


def parse_size(text: str, sides_px: range = PICTURE_SIDES_PX) -> tuple[int, int]:
    """The width and height in a text such as `640x480`, `640 X 480` or `640,480`."""
    match = re.fullmatch(r"\s*(\d+)\s*[xX\N{MULTIPLICATION SIGN}*,]\s*(\d+)\s*", text)
    if not match:
        raise ValueError("a size is WIDTHxHEIGHT, such as 640x480")
    width, height = int(match[1]), int(match[2])
    if width not in sides_px or height not in sides_px:
        raise ValueError(f"each side must be {sides_px[0]} to {sides_px[-1]} px")
    return width, height


def tidy_size(text: str, sides_px: range = PICTURE_SIDES_PX) -> str:
    """The same size, spelt as `640x480`."""
    return "{}x{}".format(*parse_size(text, sides_px))
