"""The live settings that were changed while a camera ran, kept in the service's state folder.

Each change is stored with what the settings file said at that time. When the file comes to say
something else, it has been edited since, and it wins.
"""

import json
import logging
import shutil
import threading
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from kinesight.core.errors import describe
from kinesight.core.files import write_durably
from kinesight.settings import Live, Settings, SettingsError

FORMAT_VERSION = 1
_PAUSE_S = 3.0
"""Between two writes, so that dragging a slider does not wear the card."""
_log = logging.getLogger(__name__)


class _Change(NamedTuple):
    value: Any
    file: list[Any]
    """What the settings file said: one value, or none."""


class SavedSettings:
    """One camera's settings: the file's, and over them the changes. Safe to use from any thread."""

    def __init__(self, path: Path, from_file: Settings) -> None:
        self.from_file = self.settings = from_file
        self.problem: str | None = None
        """Why changes cannot be saved at present."""
        self._path = path
        self._lock = threading.RLock()
        self._may_write = True
        self._changes = self._written = self._read()
        self._changed, self._closed = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="saver", daemon=True)
        self._writer.start()
        self.rebase(from_file)
        if self._changes:
            _log.info("%s overrides the settings file's %s", path, ", ".join(self._changes))

    def rebase(self, from_file: Settings) -> dict[str, Any]:
        """Take a newly read settings file, and return the settings that this changes."""
        with self._lock:
            before, self.from_file, self.settings = self.settings, from_file, from_file
            for key, change in self._changes.items():
                try:
                    self.settings = Settings.of(self.settings, **_merged(key, change, from_file))
                except SettingsError as error:
                    self._set_aside(describe(error))
            self._note_changes()
            return {key: value for key, value in self.settings if value != getattr(before, key)}

    def keep(self, changes: Mapping[str, Any]) -> None:
        """Save these values soon. It never waits for the disk."""
        with self._lock:
            self.settings = Settings.of(self.settings, **changes)
            self._note_changes()

    def close(self) -> None:
        """Have what is not yet saved written at once."""
        self._closed.set()
        self._changed.set()

    def wait(self, seconds: float) -> None:
        """After `close`, wait for the last write."""
        self._writer.join(seconds)

    def _note_changes(self) -> None:
        self._changes = {
            key: _Change(_plain(self.settings, key), _given(self.from_file, key))
            for key in Settings.marked(Live)
            if getattr(self.settings, key) != getattr(self.from_file, key)
        }
        if self._changes != self._written:
            self._changed.set()

    def _read(self) -> dict[str, _Change]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["version"] > FORMAT_VERSION:
                raise OSError(f"{self._path} was written by a newer Kinesight")
            return TypeAdapter(dict[str, _Change]).validate_python(stored["changes"])
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:  # It may hold the user's zones, so it must not be replaced.
            self._may_write, self.problem = False, describe(error)
            _log.warning("%s; changes to the settings are neither used nor saved", self.problem)
        except (ValueError, KeyError, TypeError):
            self._set_aside("it is damaged")
        return {}

    def _set_aside(self, cause: str) -> None:
        copy = self._path.with_suffix(".rejected")
        with suppress(OSError):
            shutil.copyfile(self._path, copy)
        _log.warning("cannot use all of %s: %s; there is a copy in %s", self._path, cause, copy)

    def _keep_writing(self) -> None:
        is_last = False
        while self._may_write and not is_last:
            self._changed.wait()
            self._changed.clear()
            is_last, changes = self._closed.is_set(), self._changes
            try:
                if changes != self._written:
                    write_durably(self._path, _encoded(changes))
                self._written, self.problem = changes, None
            except OSError as error:
                self.problem = describe(error)
                _log.warning("cannot save the changed settings: %s", self.problem)
                self._changed.set()
            if self._closed.wait(_PAUSE_S):
                self._changed.set()


def _plain(settings: Settings, key: str) -> Any:
    return settings.model_dump(mode="json", include={key})[key]


def _given(from_file: Settings, key: str) -> list[Any]:
    return [_plain(from_file, key)] if key in from_file.model_fields_set else []


def _merged(key: str, change: _Change, from_file: Settings) -> dict[str, Any]:
    """The change as far as it still holds. Each shape and each rest zone is a key of its own."""
    if key not in Settings.marked(Live):
        raise SettingsError(f"{key} is not a live setting")
    given = _given(from_file, key)
    if given == change.file:
        return {key: change.value}
    if key == "rest_zones" and all(isinstance(each, list) for each in (change.value, *change.file)):
        was, named = [*chain(*change.file)], [*chain(*given)]
        kept = [name for name in change.value if name not in was or name in named]
        return {key: kept + [name for name in named if name not in (*was, *kept)]}
    if not all(isinstance(table, dict) for table in (change.value, *change.file, *given)):
        return {}
    then, now = dict(*change.file), dict(*given)
    entries = {
        name: (change.value if now.get(name) == then.get(name) else now).get(name)
        for name in (*change.value, *now)
    }
    return {key: {name: entry for name, entry in entries.items() if entry is not None}}


def _encoded(changes: Mapping[str, _Change]) -> bytes:
    stored = {key: change._asdict() for key, change in changes.items()}
    return json.dumps({"version": FORMAT_VERSION, "changes": stored}, ensure_ascii=False).encode()
