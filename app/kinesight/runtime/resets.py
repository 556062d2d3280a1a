"""The one place that decides whether a packet follows on from the one before it."""

from collections.abc import Iterable, Iterator

from kinesight.core.packet import Packet
from kinesight.core.reset import Reset


def mark_resets(packets: Iterable[Packet], opening: Reset) -> Iterator[Packet]:
    """Set `reset` and `first` on one pass over a source, which begins for the reason `opening`."""
    before: tuple[str, tuple[int, int], int] | None = None
    for packet in packets:
        packet.reset = opening if before is None else packet.reset or _reason(packet, *before)
        packet.first = packet.reset in (Reset.NEW_SOURCE, Reset.SEEK, Reset.NEW_SIZE)
        before = packet.source, (packet.width, packet.height), packet.lap
        yield packet


def _reason(packet: Packet, source: str, size: tuple[int, int], lap: int) -> Reset | None:
    resized = size != (packet.width, packet.height) and not packet.still
    if packet.first and not (resized and packet.source == source):
        return Reset.NEW_SOURCE
    if resized:
        return Reset.NEW_SIZE
    return Reset.LAP if packet.lap != lap else None
