"""A file that a live source writes without end: rotating it, capping it, and sparing the disk."""

import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.reserve import Reserve
from kinesight.settings.output import OutputSettings

_PARTS = 10
"""The cap holds this many parts, so that one deletion takes a small share of the results."""
_log = logging.getLogger(__name__)


class EndlessOutput(Output):
    """Writes through the output that `make` returns, and makes another for each new file.

    With `append`, a file that has been moved or deleted is finished and begun again, which is
    what logrotate needs. With `out_max_gb`, full files become numbered parts, of which the oldest
    are deleted.
    """

    def __init__(self, path: Path, make: Callable[[], Output], settings: OutputSettings) -> None:
        self._path = path
        self._make = make
        self._output = make()
        self.name = self._output.name
        self._follows_moves = settings.append
        self._cap_bytes = settings.out_max_gb and settings.out_max_gb * 1e9
        self._reserve = Reserve(path, settings.reserve_gb)
        self._opened: os.stat_result | None = None
        self._is_first = True

    def write(self, packet: Packet) -> None:
        if self._is_first and self._cap_bytes:
            self._bring_under_cap()
        self._is_first = False
        if self._opened:
            self._rotate_if_due(self._opened)
        self._reserve.check()
        self._output.write(packet)
        self._opened = self._opened or self._status()

    def close(self) -> None:
        self._output.close()

    def _status(self) -> os.stat_result | None:
        with suppress(FileNotFoundError):
            status = Path(self._output.name).stat()
            return status if S_ISREG(status.st_mode) else None
        return None

    def _bring_under_cap(self) -> None:
        """An earlier run's file that cannot be continued becomes a part, so that it counts."""
        if Path(self._output.name) != self._path and self._path.is_file():
            self._retire(self._path)
            self._output = self._make()
        self._delete_oldest()

    def _rotate_if_due(self, opened: os.stat_result) -> None:
        now = self._status()
        if now is None or not os.path.samestat(now, opened):
            if self._follows_moves:
                _log.info("%s has been moved away, so it begins again", self._output.name)
                self._begin_again(retire=False)
        elif self._cap_bytes and now.st_size >= self._cap_bytes / _PARTS:
            self._begin_again(retire=True)

    def _begin_again(self, *, retire: bool) -> None:
        try:
            self._output.close()
        except OSError as error:  # The disk may be full, and only going on can make room.
            _log.warning("cannot finish %s: %s", self._output.name, error.strerror or error)
        if retire:
            self._retire(Path(self._output.name))
            self._delete_oldest()
        self._output, self._opened = self._make(), None

    def _retire(self, file: Path) -> None:
        stem, dot, ending = self._path.name.partition(".")
        number = max(self._parts(), default=0) + 1
        file.rename(self._path.with_name(f"{stem}.part{number:06}{dot}{ending}"))

    def _parts(self) -> dict[int, Path]:
        """Looked up anew each time, since people move and delete files while we run."""
        stem, dot, ending = map(re.escape, self._path.name.partition("."))
        pattern = re.compile(rf"{stem}\.part(\d{{6,}}){dot}{ending}")
        found = ((pattern.fullmatch(each.name), each) for each in self._path.parent.glob("*"))
        return dict(sorted((int(match[1]), each) for match, each in found if match))

    def _delete_oldest(self) -> None:
        """Leave room for the file that is being written. The newest part always stays."""
        assert self._cap_bytes
        room = self._cap_bytes * (1 - 1 / _PARTS)
        for age, part in enumerate(reversed(self._parts().values())):
            room -= part.stat().st_size
            if room < 0 and age:
                part.unlink()
