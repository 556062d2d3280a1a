"""Animated WebP, PNG and AVIF, which are read as videos."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.signatures import HEAD_BYTES, may_be_animated

_DEFAULT_DELAY_MS = 100  # What browsers give a frame that states no delay.


def is_animation(path: Path) -> bool:
    """False for a file that cannot be read, which its reader will report."""
    with suppress(OSError, ValueError, SyntaxError):
        if path.is_file():
            with path.open("rb") as file:
                if may_be_animated(file.read(HEAD_BYTES)):
                    from kinesight_drivers.frames.images import opened_image

                    with opened_image(path) as image:
                        return bool(getattr(image, "is_animated", False))
    return False


class Animation:
    """Has the attributes of a `VideoFile`, and like it leaves nothing open."""

    is_bare = rate_is_assumed = False

    def __init__(self, path: Path | str) -> None:
        from kinesight_drivers.frames.images import opened_image

        self.path = Path(path)
        with opened_image(self.path) as image:
            # An APNG may begin with a picture for old viewers, which is no part of the animation.
            self._first = int(image.info.get("default_image", False))
            self.count: int = getattr(image, "n_frames", 1) - self._first
            image.seek(self._first)
            image.load()
            self.rate_hz: float = 1000 / (image.info.get("duration") or _DEFAULT_DELAY_MS)
        self.duration_us = round(1e6 * self.count / self.rate_hz)

    def frames(self, start_us: int = 0) -> Generator[tuple[int, int, Frame], None, None]:
        from kinesight_drivers.frames.images import opened_image, upright_frame

        t_ms = 0.0
        with opened_image(self.path) as image:
            for index in range(self.count):
                image.seek(self._first + index)
                image.load()
                if (t_us := round(1000 * t_ms)) >= start_us:
                    yield index, t_us, upright_frame(image)
                t_ms += image.info.get("duration") or _DEFAULT_DELAY_MS
