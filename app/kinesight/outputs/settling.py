"""When the counts of a run that has just begun can be believed."""

from kinesight.core.packet import Packet
from kinesight.core.stats import Stats

_FIRST_ANSWER_S = 3.0
"""If the network has not answered by then, it has no frames to look at."""
_CONFIRMING_S = 1.0
_CONFIRMING_ANSWERS = 3
"""The tracker reports whoever is there within that time and these answers of the network."""
_LONGEST_S = 10.0


class Settling:
    """Every count begins at zero, until the network, the tracker and the delays have caught up."""

    def __init__(self, stats: Stats, *, has_network: bool) -> None:
        self._stats = stats
        self._has_network = has_network
        self._began_s: float | None = None
        self._believable_s: float | None = None
        self._is_over = False

    def is_over(self, packet: Packet, count: int) -> bool:
        """Call it with each packet, and with the steadied count of its people or movers."""
        self._is_over = self._is_over or self._has_settled(packet, count)
        return self._is_over

    def _has_settled(self, packet: Packet, count: int) -> bool:
        now_s = packet.t_us / 1e6
        if self._began_s is None or now_s < self._began_s:
            self._began_s, self._believable_s = now_s, None
        if packet.still or any(packet.published_events()) or now_s > self._began_s + _LONGEST_S:
            return True
        if count != sum(packet.counts.values()):
            return False
        if count or not self._has_network:
            return True
        if self._believable_s is None:
            network_ms = self._stats.snapshot().stage_ms.get("network")
            if network_ms is None:
                return now_s > self._began_s + _FIRST_ANSWER_S
            self._believable_s = now_s + _CONFIRMING_S + _CONFIRMING_ANSWERS * network_ms / 1e3
        return now_s >= self._believable_s
