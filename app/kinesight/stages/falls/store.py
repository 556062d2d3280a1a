"""A camera's open alerts, kept in a file so that they outlast a restart of the service."""

import logging
import math
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import orjson
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from kinesight.core.errors import describe
from kinesight.core.files import write_durably
from kinesight.core.packet import Packet
from kinesight.stages.falls.watch import Casualty

FORMAT_VERSION = 1
_MOVED = 0.2
"""In statures: more than a lying skeleton jitters."""
_PAUSE_S = 5.0
"""Before a write that only follows a movement, or repeats a failed one, to spare the card."""
_log = logging.getLogger(__name__)


class _Person(BaseModel):
    """Lengths are in pixels."""

    id: int | None
    trunk: tuple[FiniteFloat, FiniteFloat]
    shoulders: tuple[FiniteFloat, FiniteFloat]
    stature: Annotated[FiniteFloat, Field(gt=0)]
    lying: bool
    placed: bool
    raised: Annotated[dict[Literal["fall", "down"], AwareDatetime], Field(min_length=1)]


class _Content(BaseModel):
    format: int
    view: str
    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]
    people: list[_Person]


class AlertStore:
    """`replays` says that the camera is a file, which every start plays from its beginning.

    The constructor reads nothing: a reload builds the new pipeline while the old one still runs.
    """

    def __init__(self, path: Path, *, replays: bool = False) -> None:
        self.replays = replays
        self._path = path
        self._kept: list[Casualty] = []
        self._tried_s = -math.inf
        self._is_failing = False

    def load(self, packet: Packet) -> list[Casualty]:
        """Whoever was down, on this packet's clock and in its pixels."""
        self._kept, self._tried_s = [], -math.inf
        if packet.time is None or (content := self._read()) is None:
            return []
        now_s, t_s = packet.time.timestamp(), packet.t_us / 1e6
        scale = packet.height / content.height
        same_shape = math.isclose(content.width * scale, packet.width, rel_tol=0.01)
        self._kept = [
            Casualty(
                each.id,
                complex(*each.trunk) * scale,
                complex(*each.shoulders) * scale,
                each.stature * scale,
                # A Pi's clock can be behind after a power cut.
                {kind: t_s - max(now_s - at.timestamp(), 0) for kind, at in each.raised.items()},
                each.lying,
                each.placed and same_shape and content.view == _view(packet),
            )
            for each in content.people
        ]
        if self._kept:
            _log.info("open alerts restored from %s: %d", self._path, len(self._kept))
        return self._kept

    def keep(self, casualties: list[Casualty], packet: Packet) -> None:
        """Write them if they have changed. A failure is logged, and tried again later."""
        t_s = packet.t_us / 1e6
        has_paused = t_s - self._tried_s >= _PAUSE_S
        if self._is_failing:
            is_due = has_paused
        else:
            is_due = _outline(casualties) != _outline(self._kept) or (
                has_paused and any(map(_has_moved, casualties, self._kept))
            )
        if not is_due or packet.time is None:
            return
        self._tried_s = t_s
        try:
            write_durably(self._path, _encoded(casualties, packet, packet.time))
        except OSError as error:
            if not self._is_failing:
                _log.warning("cannot save the open alerts: %s", describe(error))
            self._is_failing = True
        else:
            self._kept, self._is_failing = casualties, False

    def forget(self) -> None:
        try:
            self._path.unlink(missing_ok=True)
        except OSError as error:
            _log.warning("cannot remove the open alerts: %s", describe(error))

    def _read(self) -> _Content | None:
        try:
            content = orjson.loads(self._path.read_bytes())
            if content["format"] == FORMAT_VERSION:
                return _Content.model_validate(content)
            cause = f"it has format {content['format']!r}, and this release reads {FORMAT_VERSION}"
        except FileNotFoundError:
            return None
        except OSError as error:
            cause = describe(error)
        except (ValueError, LookupError, TypeError):
            cause = "it is damaged"
        _log.warning("ignoring the open alerts in %s: %s", self._path, cause)
        return None


def _view(packet: Packet) -> str:
    """What must be the same, besides the picture's shape, for a place to mean the same."""
    settings = packet.settings
    turn = f", rotation {settings.camera_rotation}, flip {settings.flip}" if settings else ""
    return packet.source + turn


def _outline(casualties: list[Casualty]) -> list[tuple[list[str], bool]]:
    return [(list(each.raised), each.is_placed) for each in casualties]


def _has_moved(now: Casualty, before: Casualty) -> bool:
    return (
        now.is_lying != before.is_lying or abs(now.place - before.place) > _MOVED * now.stature_px
    )


def _encoded(casualties: list[Casualty], packet: Packet, now: datetime) -> bytes:
    t_s = packet.t_us / 1e6
    people = [
        {
            "id": each.id,
            "trunk": (each.place.real, each.place.imag),
            "shoulders": (each.shoulders.real, each.shoulders.imag),
            "stature": each.stature_px,
            "lying": each.is_lying,
            "placed": each.is_placed,
            "raised": {kind: now - timedelta(seconds=t_s - s) for kind, s in each.raised.items()},
        }
        for each in casualties
    ]
    picture = {"view": _view(packet), "width": packet.width, "height": packet.height}
    content = {"format": FORMAT_VERSION, **picture, "people": people}
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
