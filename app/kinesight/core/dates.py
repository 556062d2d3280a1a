"""Dates and times of day, as results and the history write them."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def local_time(unix_us: int) -> datetime:
    """A moment in this machine's time zone, with the offset that applied then."""
    return (_EPOCH + unix_us * _MICROSECOND).astimezone()


def unix_us(moment: datetime) -> int:
    """Microseconds since 1970. A moment with no offset is in local time."""
    return 1_000_000 * int(moment.replace(microsecond=0).timestamp()) + moment.microsecond


def now_us() -> int:
    return time.time_ns() // 1000


def iso(moment: datetime) -> str:
    """Such as `2027-01-02T13:45:39.120+01:00`."""
    return moment.isoformat(timespec="milliseconds")
