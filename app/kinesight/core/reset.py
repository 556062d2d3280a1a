"""Why a packet does not follow on from the one before it."""

from enum import StrEnum


class Reset(StrEnum):
    NEW_SOURCE = "new source"
    SEEK = "seek"
    LAP = "lap"
    """A looped file has begun again."""
    CUT = "cut"
    """The picture has jumped to another scene."""
    NEW_SIZE = "new size"

    @property
    def restarts(self) -> bool:
        """Whether time, ids and totals begin again. Otherwise only those in view are gone."""
        return self in (Reset.NEW_SOURCE, Reset.SEEK)
