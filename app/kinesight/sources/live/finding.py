"""From a camera's name to its driver. Each driver is imported only when it is wanted."""

from collections.abc import Generator
from contextlib import suppress

from kinesight.sources.live.specs import CameraSpec, parse_camera
from kinesight_drivers.camera import CapturedFrame, EventBatch, Request


def only_event_cameras() -> bool:
    from kinesight_drivers.events import genx320

    return bool(genx320.list_sensors()) and _first_frame_camera() is None


def _first_frame_camera() -> CameraSpec | None:
    from kinesight_drivers.frames import picamera, v4l2

    with suppress(picamera.UnusableError):
        if picamera.list_cameras():
            return parse_camera("picamera")
    return next(map(parse_camera, v4l2.list_cameras()), None)


def shots(spec: CameraSpec, request: Request) -> Generator[CapturedFrame, None, None]:
    """The frames of a camera. `camera` is looked for anew, as its number changes on replugging."""
    if spec.kind == "camera":
        spec = _first_frame_camera() or spec
    if spec.kind == "picamera":
        from kinesight_drivers.frames import picamera

        return picamera.shots(spec.number, request)
    if spec.kind == "v4l2":
        from kinesight_drivers.frames import v4l2

        return v4l2.shots(spec.address, request)
    if spec.kind == "network":
        from kinesight_drivers.frames import network

        return network.shots(spec.address, request)
    raise OSError("no camera found: `kinesight doctor` says what is missing")


def bursts(spec: CameraSpec, request: Request) -> Generator[EventBatch, None, None]:
    from kinesight_drivers.events import genx320

    genx320.warm_up()
    return genx320.bursts(spec.number, request.timeouts)
