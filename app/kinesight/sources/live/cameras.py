"""A frame camera, an event camera, or one of each, as one source on one clock."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial

from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.core.stats import Stats
from kinesight.core.traits import Trait
from kinesight.settings import Settings, SettingsError
from kinesight.sources.live import ai_camera, finding
from kinesight.sources.live.capture import LiveSource
from kinesight.sources.live.mailbox import Mailbox
from kinesight.sources.live.reopening import Item, Link, reopening
from kinesight.sources.live.specs import CameraSpec, parse_camera
from kinesight_drivers.camera import Request
from kinesight_drivers.frames.frame import turned

FRESH_START_S = 30.0
_SET_UP_ONCE = ("camera", "picamera", "imx500", "genx320")
"""picamera2 tells a Pi 5 from a Pi 4 when it is imported, and the GenX320's script runs before the
service. If the sensor's devices were late for that, no retry within this process will work."""


def open_cameras(specs: Sequence[str], settings: Settings, stats: Stats) -> Source:
    """The source for names that `is_camera` accepts. Devices open when its packets are read."""
    cameras = [parse_camera(spec) for spec in specs]
    if [camera.kind for camera in cameras] == ["camera"] and finding.only_event_cameras():
        cameras = [parse_camera("genx320")]
    for_frames = [camera for camera in cameras if camera.kind != "genx320"]
    for_events = [camera for camera in cameras if camera.kind == "genx320"]
    if len(for_frames) > 1 or len(for_events) > 1:
        raise SettingsError(
            f"{', '.join(camera.name for camera in cameras)}: one pipeline takes one frame camera "
            "and one event camera; run another for each further one"
        )
    if any(camera.kind == "imx500" for camera in for_frames):
        ai_camera.check_settings(settings)
    return _Cameras(next(iter(for_frames), None), next(iter(for_events), None), settings, stats)


class _Cameras(LiveSource):
    """Time counts from the opening of the cameras, by a clock that is never set."""

    def __init__(
        self, frames: CameraSpec | None, events: CameraSpec | None, settings: Settings, stats: Stats
    ) -> None:
        super().__init__("+".join(spec.name for spec in (frames, events) if spec), stats)
        self._frames, self._events, self._settings = frames, events, settings
        self._window_us = round(1000 * settings.window_ms)
        self._origin_us = 0
        self._links = {spec: Link(spec.name) for spec in (frames, events) if spec}
        self.rate_hz = settings.camera_fps if frames else 1e6 / self._window_us
        self.traits = Trait.CAMERA | Trait.MOTION
        if frames:
            self.traits |= Trait.VIDEO if frames.kind == "network" else Trait.VIDEO | Trait.ATTACHED
            if frames.name.startswith(("rtsps:", "https:")):
                self.traits |= Trait.ENCRYPTED
                if settings.camera_ca:
                    from kinesight_drivers.tls import client_context

                    client_context(settings.camera_ca, "camera_ca")  # to fail now, if it is bad
        if events:
            self.traits |= Trait.EVENTS

    def retry(self) -> None:
        for link in self._links.values():
            link.retry.set()

    @property
    def never_started(self) -> str | None:
        # A restart would interrupt the other camera of a pair, so one that works puts it off.
        all_fail = all(link.failing_s for link in self._links.values())
        limit_s = FRESH_START_S if all_fail else 20 * FRESH_START_S
        for spec, link in self._links.items():
            if spec.kind in _SET_UP_ONCE and link.failing_s > limit_s:
                return f"{spec.name} has given nothing in {limit_s:g} s ({link.cause})"
        return None

    def _feeders(self, mailbox: Mailbox, start_us: int) -> Sequence[Callable[[], None]]:
        self._origin_us = time.monotonic_ns() // 1000
        feeders = (self._feed_frames, self._frames), (self._feed_events, self._events)
        return [partial(feed, spec, mailbox) for feed, spec in feeders if spec]

    def _keep_open(
        self,
        spec: CameraSpec,
        driver: Callable[[CameraSpec, Request], Generator[Item, None, None]],
        mailbox: Mailbox,
    ) -> closing[Generator[Item, None, None]]:
        leads = spec is (self._frames or self._events)
        open_ = partial(driver, spec)
        return closing(
            reopening(
                self._links[spec], open_, self._settings, mailbox, self._stats, sets_pace=leads
            )
        )

    def _feed_frames(self, spec: CameraSpec, mailbox: Mailbox) -> None:
        index = t_us = -1
        driver = partial(ai_camera.shots, mailbox) if spec.kind == "imx500" else finding.shots
        with self._keep_open(spec, driver, mailbox) as shots:
            for frame, captured_ns, lost_frames in shots:
                if lost_frames:
                    self._stats.dropped("camera", lost_frames)
                index += 1 + lost_frames
                frame = turned(frame, self._settings.camera_rotation)
                t_us = max(captured_ns // 1000 - self._origin_us, t_us + 1)
                size = frame.width, frame.height
                mailbox.put(Packet(self.name, index, t_us, *size, frame, captured_ns=captured_ns))

    def _feed_events(self, spec: CameraSpec, mailbox: Mailbox) -> None:
        """Beside frames, events only join them. Alone, they make a packet for each window."""
        index, window_end_us = 0, None
        with self._keep_open(spec, finding.bursts, mailbox) as bursts:
            for events, until_us, size, lost_buffers in bursts:
                if lost_buffers:
                    self._stats.dropped("event buffers", lost_buffers)
                events["t"] -= self._origin_us
                now_us = until_us - self._origin_us
                if window_end_us is None:
                    window_end_us = now_us + self._window_us
                mailbox.put_events(events, (0, now_us), size)
                if self._frames or now_us < window_end_us:
                    continue
                t_us = now_us - (now_us - window_end_us) % self._window_us
                captured_ns = 1000 * (self._origin_us + t_us)
                mailbox.put(Packet(self.name, index, t_us, *size, captured_ns=captured_ns))
                index, window_end_us = index + 1, t_us + self._window_us
