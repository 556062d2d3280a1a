"""Raspberry Pi camera modules, through picamera2."""

import os
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any, TypeAlias, cast

import cv2

from kinesight_drivers.camera import CapturedFrame, Request, timeout_error
from kinesight_drivers.frames.frame import ArrayFrame, Frame, Pixels, resize

_SMALL_SIZE = (704, 512)
"""The size of the low-resolution stream, slightly above the networks' inputs.

It is used when the main stream is far larger.
"""
_START_FRAMES = 12
"""About seven frames are discarded at the start, while exposure and white balance settle."""
_CONTINUOUS_FOCUS = 2

Mode: TypeAlias = dict[str, Any]
"""An entry of picamera2's `sensor_modes`."""
_known_modes: dict[str, list[Mode]] = {}
"""By sensor. Listing them configures the camera for each, which would slow every reopening."""


class UnusableError(ImportError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem}: {fix}")
        self.problem, self.fix = problem, fix


def _library() -> Any:
    try:
        from picamera2 import Picamera2
    except ImportError as error:
        raise UnusableError(
            f"picamera2 cannot be imported ({error})",
            "sudo apt install python3-picamera2, and make the venv with --system-site-packages",
        ) from error
    except ValueError as error:
        raise UnusableError(
            f"picamera2 was built for the system's NumPy, not this one ({error})",
            "pip install 'numpy<2' 'opencv-python-headless<4.12'",
        ) from error
    return Picamera2


def describe_cameras() -> list[dict[str, Any]]:
    """By camera number. USB cameras, which come last, are left to V4L2."""
    return [each for each in _library().global_camera_info() if "/usb" not in each["Id"]]


def list_cameras() -> list[str]:
    """The sensors' names."""
    return [each.get("Model", "camera") for each in describe_cameras()]


def shots(
    number: int, request: Request, annotate: Callable[[Frame, dict[str, Any]], None] | None = None
) -> Generator[CapturedFrame, None, None]:
    """`annotate` is given each frame with its metadata."""
    with closing(_open(number)) as camera:
        camera.configure(_configuration(camera, request))
        camera.start()
        wait_s = request.timeouts.first_s + _START_FRAMES / request.rate_hz
        while True:
            try:
                captured = camera.capture_request(wait=wait_s)
            except TimeoutError:
                camera.cancel_all_and_flush()  # The expired job would block `close`.
                raise timeout_error(f"picamera:{number}", wait_s) from None
            try:
                shot = _copy(captured, camera.camera_config["lores"])
                if annotate:
                    annotate(shot.frame, captured.get_metadata())
            finally:
                captured.release()
            yield shot
            wait_s = max(request.timeouts.later_s, 2 / request.rate_hz)


def _open(number: int) -> Any:
    if number >= (count := len(list_cameras())):
        raise OSError(
            f"picamera:{number} not found among {count} camera modules: "
            "check the ribbon cable, and what `rpicam-hello --list-cameras` says"
        )
    # Construct in two steps so that a failure can be cleaned up. A failed constructor leaks a pipe,
    # and the caller retries indefinitely.
    kind = _library()
    camera = kind.__new__(kind)
    try:
        camera.__init__(number)
    except (RuntimeError, OSError) as error:
        cause = error.__cause__ or error
        if getattr(camera, "is_open", False):
            # It acquires the camera before it opens the buffer heap. `close` releases the camera,
            # and then fails over that heap as well.
            with suppress(AttributeError, RuntimeError, OSError):
                camera.close()
            raise OSError(f"picamera:{number}: {cause} (may you open /dev/dma_heap?)") from error
        with suppress(AttributeError):
            os.close(camera.notifyme_w)
        raise OSError(f"picamera:{number}: {cause} (is another program using it?)") from error
    return camera


def _configuration(camera: Any, request: Request) -> Any:
    from libcamera import ColorSpace

    mode = _best_mode(_sensor_modes(camera), request)
    width, height = request.size
    if mode and request.whole_view:  # libcamera crops to the shape of the picture asked for.
        *_, view_width, view_height = mode["crop_limits"]
        height = 2 * round(width * view_height / view_width / 2)
    small = min(width, _SMALL_SIZE[0]), min(height, _SMALL_SIZE[1])
    frame_us = round(1e6 / request.rate_hz)
    controls = {"FrameDurationLimits": (frame_us, frame_us), "AfMode": _CONTINUOUS_FOCUS}
    return camera.create_video_configuration(
        # Despite its name, this format's bytes are in the order R, G, B.
        main={"size": (width, height), "format": "BGR888"},
        lores={"size": small} if width * height >= 2 * small[0] * small[1] else None,
        raw={"size": mode["size"], "format": str(mode["format"])} if mode else {},
        # This is the colour space that OpenCV's YUV conversion assumes.
        colour_space=ColorSpace.Smpte170m(),
        buffer_count=4,
        controls={name: v for name, v in controls.items() if name in camera.camera_controls},
    )


def _sensor_modes(camera: Any) -> list[Mode]:
    sensor = camera.camera_properties["Model"]
    if sensor not in _known_modes:
        try:
            modes = camera.sensor_modes
        except (RuntimeError, OSError):
            # The largest modes, which come last, may not fit in memory.
            return [mode for mode in camera.sensor_modes_ or () if "fps" in mode]
        _known_modes[sensor] = [mode for mode in modes if "fps" in mode]
    return _known_modes[sensor]


def _best_mode(modes: list[Mode], request: Request) -> Mode | None:
    """Large enough, then fast enough, then the widest view, and then the least work.

    Left to itself, libcamera goes by size alone, and for a small picture takes a cropped mode.
    """

    def merit(mode: Mode) -> tuple[float, ...]:
        (width, height), (*_, view_width, view_height) = mode["size"], mode["crop_limits"]
        return (
            min(width / request.size[0], height / request.size[1], 1),
            min(mode["fps"] / request.rate_hz, 0.98),  # 29.97 is as good as 30
            view_width * view_height,
            -width * height,
            mode["bit_depth"],
        )

    return max(modes, key=merit, default=None)


def _copy(captured: Any, lores: dict[str, Any] | None) -> CapturedFrame:
    rgb = captured.make_array("main")
    frame = (
        _DualStreamFrame(rgb, captured.make_array("lores"), lores["size"])
        if lores
        else ArrayFrame(rgb)
    )
    return CapturedFrame(frame, captured.get_metadata()["SensorTimestamp"])


class _DualStreamFrame(ArrayFrame):
    """A frame with a smaller copy made by the image processor, which saves resizing on the CPU."""

    def __init__(self, rgb: Pixels, small_yuv: Pixels, small_size: tuple[int, int]) -> None:
        super().__init__(rgb)
        self._small_yuv = small_yuv
        self._small_size = small_size

    def resized(self, width: int, height: int) -> Pixels:
        if width > self._small_size[0] or height > self._small_size[1]:
            return super().resized(width, height)
        padded = cast(Pixels, cv2.cvtColor(self._small_yuv, cv2.COLOR_YUV2RGB_I420))
        return resize(padded[:, : self._small_size[0]].copy(), width, height)
