"""Whether a camera is doing its job, for `/healthz`, the metrics and systemd."""

from dataclasses import dataclass, field
from typing import Protocol

from kinesight.core.run import Run

STALLED_S = 10.0


@dataclass(frozen=True, slots=True)
class Health:
    status: str
    frames: int = 0
    idle_s: float = 0.0
    rate_hz: float = 0.0
    failing: dict[str, str] = field(default_factory=dict)
    """The cause, for each part that fails at present."""

    @property
    def is_good(self) -> bool:
        return self.status in ("ok", "paused")


class Monitored(Protocol):
    """A camera as a server sees it. Its run may be replaced, or missing for a while."""

    @property
    def run(self) -> Run | None: ...

    @property
    def is_shown(self) -> bool:
        """Whether it has a page. Its health counts either way."""

    def health(self) -> Health: ...


def health_of(run: Run) -> Health:
    now = run.stats.snapshot()
    if run.playback.paused:
        status = "paused"
    elif now.waiting_for:
        status = f"waiting for {now.waiting_for}"
    elif now.idle_s > STALLED_S:
        status = "stalled"
    elif now.failing:
        status = "failing"
    else:
        status = "ok" if now.packets else "starting"
    return Health(status, now.packets, round(now.idle_s, 3), round(now.rate_hz, 2), now.failing)
