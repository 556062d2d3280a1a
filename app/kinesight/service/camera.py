"""One camera of the service: its pipeline through starts, reloads and failures."""

import gc
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from kinesight.assembly.files import made_private
from kinesight.assembly.outputs import OUTPUT_KEYS
from kinesight.assembly.pipeline import Pipeline
from kinesight.assembly.sharing import Shared
from kinesight.core.errors import describe
from kinesight.core.health import Health, health_of
from kinesight.service.attempt import Attempt
from kinesight.service.saved import SavedSettings
from kinesight.settings import Live, Settings
from kinesight.settings.cameras import SERVER_KEYS

START_S = 300.0
"""How long a pipeline may take to start, which may involve compiling."""
_STOP_S = 10.0
_FIRST_PAUSE_S = 1.0
_LONGEST_PAUSE_S = 60.0
_LETTING_GO_S = 1.0
"""How long other threads may still hold a pipeline or an output that has ended."""
START_ERRORS = (OSError, ValueError, RuntimeError, ImportError)
_log = logging.getLogger(__name__)


class Camera:
    """The main thread polls it, and nothing here waits. Any thread may ask for its health."""

    def __init__(
        self, name: str, saved: SavedSettings, shared: Shared, wake: Callable[[], None]
    ) -> None:
        self.name = name
        self.saved = saved
        self.attempt: Attempt | None = None
        self.run: Pipeline | None = None
        self.error: BaseException | None = None
        """Why it last failed, until it works again."""
        self.is_starting = True
        """After the service's start or a reload, it has neither worked nor failed yet."""
        self.is_alive = False
        """At the last poll, it had given a new result or was waiting on purpose."""
        self.refusal: str | None = None
        """Why the last reload's settings are not in use."""
        self.prefix = f"{name}: " if name else ""
        """For messages about it."""
        self._shared = shared
        self._wake = wake
        self._lock = threading.Lock()
        """Keeps a reload apart from the moment at which a new pipeline takes its settings."""
        self._start_at_s = 0.0
        self._successor: Pipeline | None = None
        self._last_good: Settings | None = None
        """The settings to restore if the reloaded ones fail to run."""
        self._opener = ThreadPoolExecutor(1, "reopen")
        self._reopening: Future[None] | None = None
        """While the running pipeline's outputs are being replaced."""
        self._pause_s = _FIRST_PAUSE_S
        self._has_worked = False
        self._alive_at_s = 0.0
        self._packets_seen = 0
        self._collect_at_s = math.inf
        """The pictures and sockets of what has ended would otherwise stay for hours."""

    @property
    def is_shown(self) -> bool:
        return self.saved.from_file.view

    @property
    def has_ended(self) -> bool:
        """Its input is over, or it has failed and waits for its next try."""
        return self.attempt is None and not self.is_starting

    @property
    def is_stopping(self) -> bool:
        """It is about to let go of its devices and files."""
        stopping_s = self._stopping_s()
        return stopping_s is not None and stopping_s < _STOP_S

    @property
    def needs_new_process(self) -> str | None:
        """Why only a restart of the whole service can help this camera, if that is so."""
        if (run := self.run) and (reason := run.source.never_started):
            return f"{self.prefix}{reason}: starting afresh"
        return self.stuck

    @property
    def stuck(self) -> str | None:
        """What to say if its pipeline does not stop."""
        attempt = self.attempt
        limit_s = _STOP_S if attempt and attempt.has_begun else START_S
        if (self._stopping_s() or 0) > limit_s:
            return f"{self.prefix}the pipeline did not stop within {limit_s:g} s"
        return None

    def health(self) -> Health:
        run, error = self.run, self.error
        if run and (run.stats.packets or run.stats.waiting_for):
            health = health_of(run)
            if problem := self.saved.problem:
                failing = {**health.failing, "saved settings": problem}
                status = "failing" if health.is_good else health.status
                return replace(health, status=status, failing=failing)
            return health
        if error:
            return Health("failed", failing={"pipeline": describe(error)})
        return Health("ended" if self.has_ended else "starting")

    def status_line(self) -> str:
        health, run = self.health(), self.run
        parts = [health.status]
        if run and self._has_worked:
            stats = run.stats.snapshot()
            if not self.is_alive and stats.idle_s >= 0.5:
                parts = [f"no result for {stats.idle_s:.0f} s"]
            elif not stats.waiting_for:
                parts = [f"{stats.rate_hz:.1f} fps"]
                if "latency" in stats.stage_ms:
                    parts.append(f"{stats.stage_ms['latency']:.0f} ms latency")
            parts += stats.remarks() if self.is_alive else ()
        parts += (f"{where} fails: {cause}" for where, cause in health.failing.items())
        parts += [f"reload refused: {self.refusal}"] if self.refusal else []
        return self.prefix + ", ".join(parts)

    def poll(self, stall_s: float) -> None:
        """Note how the pipeline is doing. One that has been silent for `stall_s` is restarted."""
        attempt, now_s = self.attempt, time.monotonic()
        self.is_alive = False
        if now_s > self._collect_at_s and not self.is_starting:
            self._collect_at_s = math.inf
            gc.collect()
        if attempt is None:
            return
        has_ended = attempt.ended.is_set()
        if self._reopening and self._reopening.done():
            self._note_reopening(self._reopening.exception())
        if attempt.stopped_at_s is None and attempt.pipeline:
            self._note_progress(attempt.pipeline)
        if has_ended:
            self.attempt = self.run = self._reopening = None
            self._collect_at_s = now_s + _LETTING_GO_S
            self._note_end(attempt)
        elif attempt.stopped_at_s is None:
            silent_s = now_s - self._alive_at_s
            if silent_s > (stall_s if self._has_worked else START_S):
                _log.error("%sno result for %.0f s; restarting it", self.prefix, silent_s)
                self._restart()

    def start_if_due(self) -> None:
        if self.attempt is None and time.monotonic() >= self._start_at_s:
            gc.collect()  # Make room for the new pipeline.
            successor, self._successor = self._successor, None
            self._start_at_s, self._alive_at_s = math.inf, time.monotonic()
            self._has_worked, self._packets_seen = False, 0
            self.attempt = Attempt(partial(self._build, successor), self._wake)

    def reload(self, from_file: Settings) -> None:
        """Take the settings, or keep the old ones. Either way, a wish for privacy is granted."""
        if run := self.run:
            run.source.retry()
        before, self.refusal = self.saved.from_file, None
        changed = _changed_keys(before, from_file)
        is_rebuilt = bool(_fixed(changed))
        try:
            successor = Pipeline(settings=from_file, shared=self._shared) if is_rebuilt else None
        except START_ERRORS as error:
            self.refusal = describe(error)
            _log.error("%skeeping the old settings: %s", self.prefix, self.refusal)
            if from_file.privacy:
                self.turn_private()
            return
        _log.info("%sreloading; changed: %s", self.prefix, ", ".join(changed) or "nothing")
        if is_rebuilt:
            self._last_good = self._last_good or (before if self._has_worked else None)
        if from_file.privacy and self._last_good:
            self._last_good = made_private(self._last_good)
        self._take(from_file, successor)

    def turn_private(self) -> None:
        """Add `privacy` to the present settings. If they do not run with it, nothing runs."""
        self._last_good = self._last_good and made_private(self._last_good)
        if not self.saved.from_file.privacy:
            _log.warning("%sturning privacy on all the same", self.prefix)
            self._take(made_private(self.saved.from_file))

    def stop(self) -> None:
        """For good."""
        self._start_at_s, self._reopening = math.inf, None
        if self.attempt:
            self.attempt.stop()

    def _take(self, from_file: Settings, successor: Pipeline | None = None) -> None:
        """Live settings apply in place, and outputs are replaced. Any other change restarts."""
        fixed = _fixed(_changed_keys(self.saved.from_file, from_file))
        with self._lock:
            changes, run = self.saved.rebase(from_file), self.run
            is_running = self._has_worked and self._stopping_s() is None
            can_reopen = run and is_running and not run.steerable and fixed <= OUTPUT_KEYS
            if run and (can_reopen or not fixed):
                run.update(**{key: changes[key] for key in Settings.marked(Live) if key in changes})
        if not fixed:
            if self.error and self.attempt is None:
                self._start_at_s = 0.0
            return
        self.is_starting = True
        if run and can_reopen:
            run.update_outputs(**{key: getattr(from_file, key) for key in OUTPUT_KEYS})
            self._reopening = self._opener.submit(run.reopen_outputs)
            return
        if run and from_file.privacy:  # It may be slow to stop.
            run.update_outputs(privacy=True)
        self._successor = successor
        self._restart()

    def _note_reopening(self, error: BaseException | None) -> None:
        self._reopening, self._collect_at_s = None, time.monotonic() + _LETTING_GO_S
        if error and self._last_good:
            self._go_back(error, self._last_good)
        elif error:
            _log.error("%s%s; restarting it", self.prefix, describe(error))
            self._restart()

    def _go_back(self, error: BaseException, last_good: Settings) -> None:
        """Some errors, such as a model that does not load, show only at run time."""
        _log.error("%sgoing back to the old settings: %s", self.prefix, describe(error))
        self._last_good, self.refusal = None, describe(error)
        self._take(last_good)
        if not self._reopening:
            self._restart()

    def _build(self, pipeline: Pipeline | None) -> Pipeline:
        pipeline = pipeline or Pipeline(settings=self.saved.settings, shared=self._shared)
        with self._lock:
            now = self.saved.settings
            live = set(_changed_keys(pipeline.settings, now)).intersection(Settings.marked(Live))
            pipeline.update(**{key: getattr(now, key) for key in live})
            pipeline.store, self.run = self.saved, pipeline
        return pipeline

    def _restart(self) -> None:
        self.stop()
        self._start_at_s = 0.0

    def _stopping_s(self) -> float | None:
        attempt = self.attempt
        since_s = attempt.stopped_at_s if attempt else None
        return None if since_s is None else time.monotonic() - since_s

    def _note_progress(self, pipeline: Pipeline) -> None:
        stats = pipeline.stats
        self.is_alive = stats.packets > self._packets_seen or stats.waiting_for is not None
        self._packets_seen = stats.packets
        if self.is_alive:
            self._alive_at_s = time.monotonic()
        if self.is_alive and not self._reopening:
            if self.error:
                _log.info("%srunning again", self.prefix)
            self._has_worked, self.is_starting = True, False
            self.error = self._last_good = None

    def _note_end(self, attempt: Attempt) -> None:
        if attempt.stopped_at_s is not None:
            if attempt.error:
                _log.warning("%s%s", self.prefix, describe(attempt.error))
        elif attempt.error and self._last_good:
            self._go_back(attempt.error, self._last_good)
        else:
            self.error, self.is_starting = attempt.error, False
            if attempt.error:
                self._plan_retry(attempt.error, attempt.started_at_s)

    def _plan_retry(self, error: BaseException, started_at_s: float) -> None:
        now_s = time.monotonic()
        if now_s - started_at_s > _LONGEST_PAUSE_S:
            self._pause_s = _FIRST_PAUSE_S
        self._start_at_s = now_s + self._pause_s
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        if self.name:  # An only camera's failure ends the service, which reports it.
            _log.error("%s%s; trying again", self.prefix, describe(error))


def _changed_keys(before: Settings, after: Settings) -> list[str]:
    return [key for key, value in after if value != getattr(before, key)]


def _fixed(keys: list[str]) -> set[str]:
    """Those that a part takes only when it is made."""
    return set(keys) - {*Settings.marked(Live), *SERVER_KEYS}
