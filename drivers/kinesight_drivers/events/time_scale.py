"""The unit of a table's times, and their conversion to microseconds."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from kinesight_drivers.events.columns import Column, SplitRows
from kinesight_drivers.events.file import BLOCK_EVENTS
from kinesight_drivers.events.layout import Allocator, Events, EventValueError, new_words
from kinesight_drivers.events.packing import pack_events, pack_rows

_MICROSECONDS_PER = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_ASK_UNIT = "give the unit with --time-unit (s, ms, us or ns)"
_NANOSECONDS_FROM = 1e17
"""Times above this are Unix nanoseconds; as microseconds they would span three thousand years."""
_UNIX_MS = (1e12, 2.6e12)
"""The years 2001 to 2052."""
_SHORTEST_US = 10_000


class TimeUnitError(ValueError):
    """The times name no unit, and do not look like microseconds."""


class TimeScale:
    """Converts a file's times to microseconds.

    If no unit is stated, whole numbers are taken as microseconds and fractional ones as seconds.
    Times with at most three decimals could be seconds or milliseconds, so they are refused.
    """

    def __init__(self, unit: str | None, sample: Column, written_decimals: int = 0) -> None:
        if unit is not None and unit not in _MICROSECONDS_PER:
            raise ValueError(f"unknown time unit {unit!r}: {_ASK_UNIT}")
        self._is_stated = unit is not None
        self._unit = unit or _guess_unit(sample[np.isfinite(sample)], written_decimals)
        self.assumed = None if self._is_stated else self._unit
        """The unit, if nothing stated it."""

    def check_assumption(self, blocks: Iterable[Column], *, is_excerpt_usual: bool = False) -> None:
        """Refuse whole numbers that speak against microseconds. Takes as many blocks as it must.

        With `is_excerpt_usual`, a short recording is only doubted if its clock begins near zero.
        """
        if self.assumed != "us":
            return
        low, high, count, is_round = math.inf, -math.inf, 0, True
        for times in blocks:
            times = times[np.isfinite(times)].astype(np.float64)
            low, high = times.min(initial=low), times.max(initial=high)
            count, is_round = count + len(times), is_round and not (times % 1000).any()
            is_short = high - low < _SHORTEST_US and not (is_excerpt_usual and low > _SHORTEST_US)
            if count and not is_short and (not is_round or count >= BLOCK_EVENTS):
                break
        if high <= low:
            return
        if _UNIX_MS[0] <= low < _UNIX_MS[1]:
            doubt = f"a time such as {low:.0f} looks like Unix milliseconds"
        elif is_short:
            doubt = f"as microseconds, its times would span only {(high - low) / 1000:g} ms"
        elif is_round:
            doubt = "its times all end in 000, as nanoseconds from a microsecond clock would"
        else:
            return
        raise TimeUnitError(f"it names no time unit, and {doubt}: {_ASK_UNIT}")

    def events(
        self, columns: Mapping[str, Column], offset_us: int = 0, room: Allocator = new_words
    ) -> Events:
        if isinstance(columns, SplitRows):
            scale = None if self.assumed == "us" else _MICROSECONDS_PER[self._unit]
            if (
                events := pack_rows(columns.rows, columns.places, scale, offset_us, room)
            ) is not None:
                return events
        times_us = self.us(columns["t"])
        return pack_events(columns["x"], columns["y"], columns["p"], times_us, offset_us, room)

    def us(self, times: Column) -> Column:
        if times.dtype.kind in "iu" and self._unit == "us":
            return times
        if times.dtype.kind in "iu" and self._unit == "ns":
            return ((times if times.itemsize == 8 else times.astype(np.int64)) + 500) // 1000
        scaled = np.multiply(times, _MICROSECONDS_PER[self._unit], dtype=np.float64)
        if self.assumed == "us" and (is_fraction := np.abs(scaled - np.rint(scaled)) > 0).any():
            index = int(np.argmax(is_fraction))
            raise EventValueError(index, f"t = {times[index]} after whole numbers: {_ASK_UNIT}")
        rounded: Column = np.rint(scaled, out=scaled)
        return rounded


def _guess_unit(times: Column, written_decimals: int) -> str:
    values = times.astype(np.float64)
    if (values == np.floor(values)).all():
        if written_decimals > 3 and values.any():
            raise ValueError(f"its times could be whole seconds or microseconds: {_ASK_UNIT}")
        return "ns" if len(values) and values.min() >= _NANOSECONDS_FROM else "us"
    stops_at_thousandths = (times == np.round(values, 3).astype(times.dtype)).all()
    if stops_at_thousandths and written_decimals <= 3:
        example = times[np.argmax(values != np.floor(values))]
        raise ValueError(f"a time such as {example} could be seconds or milliseconds: {_ASK_UNIT}")
    return "s"
