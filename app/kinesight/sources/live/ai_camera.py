"""What the AI Camera needs beyond another camera module."""

import logging
from collections.abc import Generator

from kinesight.settings import Settings, SettingsError
from kinesight.sources.live.mailbox import Mailbox
from kinesight.sources.live.specs import CameraSpec
from kinesight_drivers.camera import CapturedFrame, Request

_log = logging.getLogger(__name__)


def check_settings(settings: Settings) -> None:
    if settings.camera_rotation:
        raise SettingsError(
            "the AI Camera's own network needs an upright picture: to use camera_rotation, "
            "open it as picamera, which runs the network on the Pi"
        )
    if unused := [name for name in ("model", "size", "refine") if getattr(settings, name)]:
        _log.warning(
            "the AI Camera runs its own PoseNet; open it as picamera to use %s", ", ".join(unused)
        )


def shots(
    mailbox: Mailbox, spec: CameraSpec, request: Request
) -> Generator[CapturedFrame, None, None]:
    """The service's watchdog must not take the loading of the network for a hang."""
    from kinesight_drivers.frames import imx500

    mailbox.report_waiting(f"{spec.name} to load its network", imx500.LOAD_S)
    return imx500.shots(spec.number, request)
