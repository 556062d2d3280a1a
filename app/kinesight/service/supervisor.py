"""Keeps the cameras running for systemd: readiness, the watchdog, reloading and stopping."""

import logging
import signal
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from kinesight.assembly.sharing import Detectors, Shared
from kinesight.core.errors import describe
from kinesight.outputs.mqtt_names import ServiceNames
from kinesight.service.camera import START_ERRORS, START_S, Camera
from kinesight.service.notify import Notifier
from kinesight.service.saved import SavedSettings
from kinesight.service.serving import Serving
from kinesight.service.signals import Signals
from kinesight.settings import Settings, SettingsError
from kinesight.settings.history import default_history
from kinesight.settings.load import load_cameras
from kinesight.settings.privacy import cameras_asking_for_privacy

_STOP_S = 1.6
"""How long a pipeline that seems hung gets to stop, so that the process is gone within 2 s."""
_FINISH_S = 4.0
"""Until when a busy machine may go on finishing files. systemd kills the process at 5 s."""
_STALL_S = 20.0
_READY_S = 60.0
"""How long the service's readiness waits for a slow camera while another one works."""
_RESTART_S = 600.0
"""How long one camera is stuck before the working ones are interrupted for it."""
_BOOT_S = 90.0
"""A service that began this soon after boot may have been ahead of a sensor. Later, a sensor that
gives nothing is missing or broken, which is no reason to interrupt the other cameras."""
_QUICK_TICK_S = 0.05
_log = logging.getLogger(__name__)


class StuckError(RuntimeError):
    """A fault, such as a thread that does not end, that only leaving the process will mend."""


class Supervisor:
    """Runs until SIGTERM, SIGINT or the end of every camera. SIGHUP reads `config` again.

    Changed settings are saved under the name of `saved_path`: a named camera's in a folder of its
    own beside it.
    """

    def __init__(self, config: Path | None, saved_path: Path, signals: Signals) -> None:
        self.cameras: Mapping[str, Camera] = {}
        """Replaced and never changed, since the server's thread reads it."""
        self.serving = Serving(lambda: self.cameras)
        self._config = config
        self._saved_path = saved_path
        self._signals = signals
        self._systemd = Notifier()
        self._tick_s = min(1.0, self._systemd.watchdog_us / 4e6 or 1.0)
        self._stall_s = max(_STALL_S, self._systemd.watchdog_us / 1e6)
        self._detectors = Detectors()
        self._mqtt_names = ServiceNames()
        self._removed: list[Camera] = []
        """Cameras that a reload took away, until they have stopped."""
        self._starting_since_s: float | None = time.monotonic()
        self._has_been_ready = False
        self._refusal: str | None = None
        self._began_at_boot = time.monotonic() < _BOOT_S  # That clock counts from boot.
        self._stuck_since_s: float | None = None

    def run(self) -> None:
        try:
            self._apply(self._read_settings())
            while self._step():
                pass
        finally:
            self._systemd.send(STOPPING=1)
            error = self._stop_cameras()
            self.serving.close()
            self._mqtt_names.close()
        if error:
            raise error

    def _step(self) -> bool:
        """Wait for a signal or a tick, act on it, and say whether to go on."""
        is_busy = self._starting_since_s is not None or self._removed
        received = self._signals.wait(_QUICK_TICK_S if is_busy else self._tick_s)
        if received == signal.SIGHUP:
            self._reload()
        elif received:
            return False
        for camera in self._everyone():
            camera.poll(self._stall_s)
        self._removed = [camera for camera in self._removed if camera.attempt]
        self._raise_if_hopeless()
        self._report()
        if all(camera.has_ended for camera in self.cameras.values()):
            if error := next((each.error for each in self.cameras.values() if each.error), None):
                raise error
            return False
        # A device, an accelerator or a file may be passing from one camera to another.
        if not any(camera.is_stopping for camera in self._everyone()):
            for camera in self.cameras.values():
                camera.start_if_due()
        return True

    def _everyone(self) -> list[Camera]:
        return [*self.cameras.values(), *self._removed]

    def _read_settings(self) -> dict[str, Settings]:
        """Load the settings, set to wait for cameras and to keep results and a history."""
        return {
            name: Settings.of(
                settings,
                sources=settings.sources or ["camera"],
                wait_for_camera=True,
                append=True,
                history=settings.history or self._saved_path.with_name(default_history().name),
            )
            for name, settings in load_cameras(self._config).items()
        }

    def _apply(self, settings: Mapping[str, Settings]) -> None:
        """Only the server can refuse, and then nothing has changed."""
        self.serving.configure(list(settings.values()))
        for name, camera in self.cameras.items():
            if name in settings:
                camera.reload(settings[name])
            else:
                _log.info("stopping %s, which the settings no longer have", name or "the camera")
                camera.stop()
                camera.saved.close()
                self._removed.append(camera)
        self.cameras = {
            name: self.cameras.get(name) or self._new_camera(name, each)
            for name, each in settings.items()
        }

    def _new_camera(self, name: str, settings: Settings) -> Camera:
        path = self._saved_path.parent / name / self._saved_path.name
        saved, open_page = SavedSettings(path, settings), partial(self.serving.open_page, name)
        alerts_path = path.with_suffix("").with_suffix(".alerts.json")
        shared = Shared(self._detectors, self._mqtt_names, open_page, alerts_path)
        return Camera(name, saved, shared, self._signals.wake)

    def _reload(self) -> None:
        self._refusal = None
        try:
            self._apply(self._read_settings())
        except START_ERRORS as error:
            self._refusal = describe(error)
            _log.error("keeping the old settings: %s", self._refusal)
            if any(camera.is_shown for camera in self.cameras.values()):
                _log.warning("the page keeps its old address and view_token until that is mended")
            if self._config:
                for name in cameras_asking_for_privacy(self._config, self.cameras):
                    self.cameras[name].turn_private()
        if self._has_been_ready and any(camera.is_starting for camera in self.cameras.values()):
            self._starting_since_s = time.monotonic()
            self._systemd.send(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
            self._set_watchdog(round(START_S * 1e6))

    def _raise_if_hopeless(self) -> None:
        cameras, now_s = self.cameras.values(), time.monotonic()
        for camera in cameras:
            if isinstance(camera.error, SettingsError) and not self._has_been_ready:
                raise SettingsError(camera.prefix + describe(camera.error))
        reasons = [reason for camera in self._everyone() if (reason := camera.needs_new_process)]
        is_stuck = any(camera.stuck for camera in self._everyone())
        self._stuck_since_s = (self._stuck_since_s or now_s) if is_stuck else None
        is_overdue = now_s - (self._stuck_since_s or now_s) > _RESTART_S
        nothing_works = all(camera.needs_new_process or camera.has_ended for camera in cameras)
        if reasons and (nothing_works or is_overdue or (self._began_at_boot and not is_stuck)):
            raise StuckError("; ".join(reasons))

    def _report(self) -> None:
        """The watchdog is fed while any camera lives, since a restart would interrupt that one."""
        cameras, since_s = self.cameras.values(), self._starting_since_s
        is_alive = any(camera.is_alive for camera in cameras)
        status = "; ".join(camera.status_line() for camera in cameras)
        status += f"; reload refused: {self._refusal}" if self._refusal else ""
        if since_s is None:
            self._systemd.send(**{"WATCHDOG": 1} if is_alive else {}, STATUS=status)
        elif is_alive and (
            not any(camera.is_starting for camera in cameras)
            or time.monotonic() - since_s > _READY_S
        ):
            self._starting_since_s, self._has_been_ready = None, True
            self._set_watchdog(self._systemd.watchdog_us)
            self._systemd.send(READY=1, STATUS=status)
            _log.info("ready")

    def _stop_cameras(self) -> BaseException | None:
        """Let every camera finish its files, and return what went wrong with that."""
        cameras, began_s = self._everyone(), time.monotonic()
        for camera in cameras:
            camera.stop()
        error: BaseException | None = None
        for camera in cameras:
            attempt = camera.attempt
            if attempt and attempt.has_begun:
                if attempt.wait(began_s + _STOP_S, began_s + _FINISH_S):
                    error = error or attempt.error
                else:
                    error = StuckError(f"{camera.prefix}the pipeline did not stop in time")
        for camera in cameras:
            camera.saved.close()
        for camera in cameras:
            camera.saved.wait(max(began_s + _FINISH_S - time.monotonic(), 0.2))
        return error

    def _set_watchdog(self, patience_us: int) -> None:
        if self._systemd.watchdog_us:
            self._systemd.send(WATCHDOG_USEC=patience_us)
