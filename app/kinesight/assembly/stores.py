"""Which files and folders are a service's, so that a run with the same settings leaves them alone.

The service puts an empty hidden file beside each. Unlike a lock, that holds while it is stopped.
"""

import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from kinesight.settings import Settings, SettingsError

_FOLDERS = ("record_dir", "clip_dir")
_NUMBERED = re.compile(r"(.+)-(?:[2-9]|[1-9]\d{1,2})")
"""Up to 999, so that a date in a name is not taken for such a number."""
_log = logging.getLogger(__name__)


def mark_stores(settings: Settings) -> None:
    for key, place in _stores(settings):
        with suppress(OSError):  # The output itself reports a place that cannot be written.
            if not (mark := _mark(key, place)).exists():
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()


def apart_from_service(settings: Settings, typed: Collection[str], *, is_trial: bool) -> Settings:
    """Without the stores that are a service's, or in a trial might be, unless they were `typed`."""
    spared = []
    for key, place in _stores(settings):
        if key not in typed:
            if is_trial or _is_there(_mark(key, place)):
                spared.append((key, place))
        elif key == "out" and not settings.append:
            _refuse_to_replace(place)
    if not spared:
        return settings
    _log.warning(
        "not writing to the service's %s: to save this run, give %s",
        ", ".join(str(place) for _, place in spared),
        ", ".join(dict.fromkeys(f"--{key.replace('_', '-')}" for key, _ in spared)),
    )
    out = [name for name in settings.out if ("out", Path(name).expanduser()) not in spared]
    return Settings.of(settings, **{key: out if key == "out" else None for key, _ in spared})


def _stores(settings: Settings) -> Iterator[tuple[str, Path]]:
    yield from (("out", Path(name).expanduser()) for name in settings.out if name != "-")
    if settings.history_file:
        yield "history", settings.history_file
    yield from ((key, folder) for key in _FOLDERS if (folder := getattr(settings, key)))


def _refuse_to_replace(place: Path) -> None:
    """A service that cannot add to a file goes on as `name-2`. It can always add to JSONL."""
    marks = [_mark("out", place)]
    if place.suffix.lower() != ".jsonl" and (numbered := _NUMBERED.fullmatch(place.stem)):
        marks.append(_mark("out", place.with_stem(numbered[1])))
    if (mark := next(filter(_is_there, marks), None)) and place.exists():
        raise SettingsError(
            f"{place} holds a service's results: choose another name, or delete {mark} if no "
            "service uses it any more"
        )


def _is_there(mark: Path) -> bool:
    return os.path.exists(mark)  # noqa: PTH110 - its folder may be closed to this user


def _mark(key: str, place: Path) -> Path:
    real = place.resolve()
    return real / ".service" if key in _FOLDERS else real.parent / f".{real.name}.service"
