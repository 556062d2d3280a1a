"""The names by which users ask for cameras."""

import re
from dataclasses import dataclass, field

from kinesight.settings.base import SettingsError
from kinesight_drivers.urls import public_name

_NUMBERED = re.compile(r"(picamera|imx500|genx320)(?::(.*))?", re.IGNORECASE)


@dataclass(frozen=True)
class CameraSpec:
    kind: str
    """`camera` (the first one found), `picamera`, `imx500`, `genx320`, `v4l2` or `network`."""
    name: str
    """For people to read, with no password in it."""
    address: str = field(default="", repr=False)
    number: int = 0


def is_camera(spec: str) -> bool:
    """Whether a source names a camera. A file with such a name is written `./camera`."""
    return (
        spec.lower() == "camera"
        or spec.lower().startswith(("rtsp://", "rtsps://", "http://", "https://"))
        or spec.startswith(("/dev/video", "/dev/v4l/"))
        or _NUMBERED.fullmatch(spec) is not None
    )


def parse_camera(spec: str) -> CameraSpec:
    """Take apart a name that `is_camera` accepts."""
    if spec.lower() == "camera":
        return CameraSpec("camera", "camera")
    if spec.startswith("/dev/"):
        return CameraSpec("v4l2", spec, spec)
    if match := _NUMBERED.fullmatch(spec):
        kind, number = match[1].lower(), match[2] or "0"
        if not number.isdecimal():
            raise SettingsError(f"{spec}: write {kind}, or {kind}:N with the camera's number")
        return CameraSpec(kind, spec.lower(), number=int(number))
    name = public_name(spec)
    if not re.match(r"\w+://[^/:]", name):
        form = f"{name.partition(':')[0]}://[user:password@]host[:port]/path"
        raise SettingsError(f"{name} names no host: write {form}")
    return CameraSpec("network", name, spec)
