"""Keeps a pipeline running for systemd: readiness, the watchdog, reloading and stopping."""

import logging
import signal
import threading
import time
from collections.abc import Callable

from kinesight.assembly.pipeline import Pipeline
from kinesight.core.errors import describe
from kinesight.core.stats import Snapshot
from kinesight.service.notify import Notifier
from kinesight.service.signals import Signals
from kinesight.settings import Live, Settings

_STOP_S = 1.6
"""How long outputs get to finish, so that the process is gone within two seconds."""
_RELOAD_STOP_S = 10
_RELOAD_US = 300_000_000
"""The watchdog's timeout while new settings start, which may involve compiling."""
_STARTING_TICK_S = 0.05
_log = logging.getLogger(__name__)


class StuckError(RuntimeError):
    """A pipeline that does not stop. Only leaving the process will end its threads."""


def status_line(stats: Snapshot) -> str:
    parts = [
        f"waiting for {stats.waiting_for}" if stats.waiting_for else f"{stats.rate_hz:.1f} fps"
    ]
    if "latency" in stats.stage_ms and not stats.waiting_for:
        parts.append(f"{stats.stage_ms['latency']:.0f} ms latency")
    parts += stats.remarks()
    return ", ".join(parts)


class _Run:
    """One pipeline on a thread, which leaves the main thread free to hear signals."""

    def __init__(self, pipeline: Pipeline, wake: Callable[[], None]) -> None:
        self.pipeline = pipeline
        self.ended = threading.Event()
        self.error: BaseException | None = None
        threading.Thread(target=self._work, args=[wake], name="pipeline", daemon=True).start()

    def stop(self, within_s: float) -> None:
        threading.Thread(target=self.pipeline.stop, daemon=True).start()
        if not self.ended.wait(within_s):
            raise StuckError(f"the pipeline did not stop within {within_s} s")

    def _work(self, wake: Callable[[], None]) -> None:
        try:
            self.pipeline.run()
        except BaseException as error:
            self.error = error
        finally:
            self.ended.set()
            wake()


class Supervisor:
    """Runs until SIGTERM, SIGINT or the end of the input. SIGHUP calls `load` again."""

    def __init__(self, load: Callable[[], Settings], signals: Signals) -> None:
        self._load = load
        self._systemd = Notifier()
        self._tick_s = min(1.0, self._systemd.watchdog_us / 4e6 or 1.0)
        self._signals = signals
        self._last_good: Settings | None = None
        """The settings to restore if the reloaded ones fail to run."""
        self._ready = False
        self._packets_seen = 0

    def run(self) -> None:
        self._settings = self._read_settings()
        self._start(Pipeline(settings=self._settings))
        while True:
            received = self._signals.wait(self._tick_s if self._ready else _STARTING_TICK_S)
            if received == signal.SIGHUP:
                self._reload()
            elif received:
                break
            ended = self._run.ended.is_set()
            self._report()
            if ended and not self._fall_back():
                break
        self._systemd.send(STOPPING=1)
        self._run.stop(_STOP_S)
        if self._run.error:
            raise self._run.error

    def _read_settings(self) -> Settings:
        """Load the settings, set to wait for cameras and to keep results across restarts."""
        settings = self._load()
        sources = settings.sources or ["camera"]
        return Settings.of(settings, sources=sources, wait_for_camera=True, append=True)

    def _start(self, pipeline: Pipeline) -> None:
        self._ready, self._packets_seen = False, 0
        self._run = _Run(pipeline, self._signals.wake)

    def _report(self) -> None:
        stats = self._run.pipeline.stats.snapshot()
        alive = stats.packets > self._packets_seen or stats.waiting_for is not None
        self._packets_seen = stats.packets
        if alive and not self._ready:
            self._ready, self._last_good = True, None
            self._set_watchdog(self._systemd.watchdog_us)
            self._systemd.send(READY=1, STATUS=status_line(stats))
            _log.info("ready")
        elif alive:
            self._systemd.send(WATCHDOG=1, STATUS=status_line(stats))
        elif self._ready:
            self._systemd.send(STATUS=f"no result for {stats.idle_s:.0f} s")

    def _reload(self) -> None:
        try:
            settings = self._read_settings()
            changes = {
                key: value for key, value in settings if value != getattr(self._settings, key)
            }
            if changes.keys() <= set(Settings.marked(Live)):
                self._run.pipeline.update(**changes)
                successor = None
            else:
                successor = Pipeline(settings=settings)
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            _log.error("keeping the old settings: %s", describe(error))
            return
        _log.info("reloading; changed: %s", ", ".join(changes) or "nothing")
        if successor:
            self._systemd.send(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
            self._set_watchdog(_RELOAD_US)
            self._run.stop(_RELOAD_STOP_S)
            self._last_good = self._last_good or self._settings
            self._start(successor)
        self._settings = settings

    def _fall_back(self) -> bool:
        """Restore the last good settings.

        Some errors, such as a port in use, show only at run time.
        """
        if self._run.error is None or self._last_good is None:
            return False
        _log.error("going back to the old settings: %s", describe(self._run.error))
        self._settings, self._last_good = self._last_good, None
        self._start(Pipeline(settings=self._settings))
        return True

    def _set_watchdog(self, patience_us: int) -> None:
        if self._systemd.watchdog_us:
            self._systemd.send(WATCHDOG_USEC=patience_us)
