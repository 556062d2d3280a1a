"""Everyone who is watched, kept the same through changes of id and times out of view."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from kinesight.stages.falls.postures import Figure, is_upright
from kinesight.stages.falls.watch import Casualty, Watch

Alert = dict[str, Any]

_LOST_S = 2.0
"""For this long, a new id may be someone who was lost. With an open alert there is no limit."""
_OVERLAP_S = 1.0
"""A tracker may show the old id for this long after the new one has appeared."""
_REACH, _SAME_BODY, _SIDE = 0.8, 0.25, 0.3
"""In statures."""
_LEAVING = 0.15
"""In statures a second."""
_ABANDONED_S = 60.0
_MAX_INTERVAL_S = 2.0


class Room:
    def __init__(self) -> None:
        self.watches: dict[int, Watch] = {}
        self._unplaced: set[Watch] = set()
        """Those whose place belongs to a picture that has since changed."""
        self._t_s = math.inf

    def observe(
        self,
        figures: Mapping[int, Figure],
        tracked: Collection[int | None],
        t_s: float,
        down_s: float,
        in_rest_zone: Callable[[complex], bool],
    ) -> list[Alert]:
        """`tracked` also has the ids of those whose skeleton is too poor to give a figure."""
        interval_s = min(max(t_s - self._t_s, 0), _MAX_INTERVAL_S)
        self._t_s = t_s
        for id_, figure in figures.items():
            if id_ not in self.watches:
                self.watches[id_] = Watch.of(id_, figure, t_s)
            self.watches[id_].observe(figure, t_s, interval_s, in_rest_zone(figure.centre))
        alerts = []
        for lost in [watch for watch in self.watches.values() if watch.id not in figures]:
            present = [self.watches[id_] for id_ in figures]
            if heir := self._heir_of(lost, present, t_s):
                self.watches[heir.id] = self.watches.pop(lost.id)
                self._unplaced.discard(lost)
                lost.take_over(heir)
            elif lost.raised and self._is_abandoned(lost, present, t_s):
                alerts.append({"event": "up", "id": self.watches.pop(lost.id).track_id})
            elif not lost.raised and t_s - lost.seen_s > _LOST_S + down_s * lost.is_lying:
                del self.watches[lost.id]
        for watch in self.watches.values():
            if not (watch.is_lying and self._is_double(watch)):
                due = watch.alerts(t_s, down_s, is_tracked=watch.id in tracked)
                alerts += [{"event": kind, "id": watch.track_id} for kind in due]
        return alerts

    def acknowledge(self, id_: int | None) -> list[Alert]:
        """End the open alert of this track or, for None, those of everyone who has no track."""
        ended = [each for each in self.watches.values() if each.raised and each.track_id == id_]
        for watch in ended:
            watch.acknowledge()
        return [{"event": "acknowledged", "id": id_} for _ in ended]

    def has_walked_out(self, id_: int, figure: Figure, width: int) -> bool:
        """Whether a skeleton is only what a tracker makes of a shadow, or a heel, at the side."""
        watch = self.watches.get(id_)
        if watch is None or watch.is_lying:
            return False
        now, before = (
            min(at.real, width - at.real) / watch.stature_px for at in (figure.centre, watch.place)
        )
        if figure.is_shrunken(watch.stature_px):
            return min(now, before) < _SIDE
        outwards = watch.pace if watch.place.real > width / 2 else -watch.pace
        was_leaving = watch.posture == "standing" and outwards > _LEAVING
        return was_leaving and max(now, before) < _SIDE and not is_upright(figure, watch.stature_px)

    def open_alerts(self) -> list[Alert]:
        """The first alert of each person who is down."""
        return [
            {"event": kind, "id": watch.track_id, "for_s": round(self._t_s - raised_s, 3)}
            for watch in self.watches.values()
            for kind, raised_s in list(watch.raised.items())[:1]
        ]

    def casualties(self) -> list[Casualty]:
        down = (watch for watch in self.watches.values() if watch.raised)
        return [watch.as_casualty(watch not in self._unplaced) for watch in down]

    def restore(self, casualties: list[Casualty], t_s: float) -> None:
        """Begin with those who were down before a restart, as people who are lost from view."""
        for number, casualty in enumerate(casualties, 1):
            watch = self.watches[-number] = Watch.restored(-number, casualty, t_s)
            if not casualty.is_placed:
                self._unplaced.add(watch)

    def change_view(self) -> None:
        """Places mean nothing any more, but whoever is down is still down."""
        self.watches = {id_: watch for id_, watch in self.watches.items() if watch.raised}
        self._unplaced = set(self.watches.values())

    def _heir_of(self, lost: Watch, present: list[Watch], t_s: float) -> Watch | None:
        """Someone who first appeared where `lost` was, as or after they went."""

        def distance(heir: Watch) -> float:
            if heir.born_s < lost.seen_s - _OVERLAP_S or heir.born_s <= lost.born_s:
                both_lie = heir.is_lying and lost.is_lying
                return 0 if both_lie and heir.apart(lost) < _SAME_BODY else math.inf
            # A restart gives everyone a new id, including a helper who stands beside them.
            if lost.track_id is None and heir.born_s < lost.seen_s + _LOST_S and not heir.is_lying:
                return math.inf
            if lost in self._unplaced:
                return 0
            return abs(heir.birthplace - lost.place) / max(lost.stature_px, heir.stature_px)

        if t_s - lost.seen_s > _LOST_S and not (lost.raised or lost.is_lying):
            return None
        heir = min(present, key=distance, default=None)
        return heir if heir and distance(heir) < _REACH else None

    def _is_abandoned(self, lost: Watch, present: list[Watch], t_s: float) -> bool:
        """Whether somebody stands where `lost` lay, long after anyone was seen to lie there."""
        return t_s - lost.seen_s > _ABANDONED_S and any(
            each.posture == "standing" and each.apart(lost) < _REACH for each in present
        )

    def _is_double(self, watch: Watch) -> bool:
        """Whether it is a second id on a body that has an alert, open or acknowledged."""
        return not watch.raised and any(
            (other.raised or (other.is_acknowledged and other is not watch))
            and watch.apart(other) < _SAME_BODY
            for other in self.watches.values()
        )
