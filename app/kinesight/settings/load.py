"""Settings from a TOML file, overridden by the environment, overridden by flags."""

import json
import logging
import os
import re
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kinesight.settings import Settings, SettingsError, Shapes
from kinesight.settings.cameras import UNNAMED, camera_settings, check_apart, check_names

_PREFIX = "KINESIGHT_"
_KEY = r"""(?:[\w.\t -]|"[^"]*"|'[^']*')+"""
_KEY_OR_HEADING = re.compile(rf"\s*({_KEY}(?==)|\[{_KEY}\](?=\s*(#|$)))")
_OTHER_VARIABLES = {"cache", "config", "data", "debug", "mirror", "released"}


def load_settings(
    path: Path | None = None, /, *, camera: str | None = None, **flags: Any
) -> Settings:
    """The settings of one pipeline. Of a file with several cameras, `camera` names the one."""
    cameras = _load(path, {key: _from_text(key, text) for key, text in flags.items()})
    if camera is None and len(cameras) == 1:
        (camera,) = cameras
    if camera is None:
        raise SettingsError(
            f"{path} has several cameras: choose {' or '.join(cameras)} with --camera, "
            "or run them all with `kinesight service run`"
        )
    if camera not in cameras:
        known = ", ".join(cameras) or "no [cameras]"
        raise SettingsError(f"there is no camera {camera!r}: the settings have {known}")
    return cameras[camera]


def load_cameras(path: Path | None = None, /) -> dict[str, Settings]:
    """Each camera's settings, by its name. Without `[cameras]` there is one, named `UNNAMED`."""
    cameras = _load(path, {})
    check_apart(cameras)
    return cameras


def _load(path: Path | None, flags: Mapping[str, Any]) -> dict[str, Settings]:
    top = _checked_table(_read_toml(path), str(path), "") if path else {}
    tables = top.pop("cameras", {})
    environment = {
        key: _from_text(key, text) for key, text in _read_environment().items() if key not in flags
    }
    if not tables:
        return {UNNAMED: Settings.of(**{**top, **environment, **flags})}
    if not isinstance(tables, dict):
        raise SettingsError(f"{path}: give each camera a heading of its own, as [cameras.NAME]")
    check_names(list(tables))
    cameras = {}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise SettingsError(f"{path}: move {name} above [cameras], or under a [cameras.NAME]")
        table = _checked_table(table, str(path), f"cameras.{name}.")
        try:
            cameras[name] = camera_settings(name, top, table, environment, flags)
        except SettingsError as error:
            raise SettingsError(f"camera {name}: {error}") from None
    return cameras


def _read_toml(path: Path) -> dict[str, Any]:
    text = ""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        problem = _repetition(text, str(error)) or f"is not TOML in UTF-8: {error}"
        raise SettingsError(f"{path} {problem}") from error


def _repetition(text: str, message: str) -> str | None:
    """Name a repeated key. The parser only says where its value ends."""
    if not re.match(r"Cannot (overwrite|declare|redefine|mutate)", message):
        return None
    place = re.search(r"at line (\d+)", message)
    lines = text.split("\n")[: int(place[1]) if place else None]
    for number, line in reversed(list(enumerate(lines, 1))):
        if start := _KEY_OR_HEADING.match(line):
            return f"gives {start[1].strip()} a second time on line {number}: keep one of the two"
    return None


def _checked_table(table: Mapping[str, Any], path: str, above: str) -> dict[str, Any]:
    """The table with its keys as the settings spell them. `above` is the start of its headings."""
    values: dict[str, Any] = {}
    for spelling, value in table.items():
        key = spelling.lower().replace("-", "_")
        if key in values:
            raise SettingsError(f"{path} gives {above}{key} twice, in two spellings")
        is_known = key in Settings.model_fields or (key == "cameras" and not above)
        if isinstance(value, dict) and not is_known:
            raise SettingsError(
                f"{path}: remove the heading [{above}{key}]; settings stand at the top, "
                "or under [cameras.NAME]"
            )
        if key in Settings.marked(Shapes) and (name := _stray_setting(key, value)):
            raise SettingsError(
                f"{path}: move {name} above [{above}{key}], where it is read as a shape"
            )
        values[key] = value
    return values


def _stray_setting(key: str, shapes: Any) -> str | None:
    """A setting that was written below the heading of a table of shapes."""
    for name in shapes.keys() & Settings.model_fields if isinstance(shapes, dict) else ():
        try:
            Settings.of(**{key: {name: shapes[name]}})
        except SettingsError:
            return str(name)
    return None


def _read_environment() -> dict[str, str]:
    values = {}
    for name, text in os.environ.items():
        key = name.removeprefix(_PREFIX).lower()
        if not name.startswith(_PREFIX) or key in _OTHER_VARIABLES or not text:
            continue
        if key in Settings.model_fields:
            values[key] = text
        else:  # Only a warning, because container hosts set variables with such names.
            logging.getLogger(__name__).warning("ignoring %s, which is no setting", name)
    return values


def _from_text(key: str, value: Any) -> Any:
    """Lists and tables are typed as JSON; pydantic reads every other kind from text."""
    field = Settings.model_fields.get(key)
    if key in Settings.marked(Shapes) and isinstance(value, tuple) and len(value) == 1:
        (value,) = value  # the flag may repeat, or hold the whole table
    structured = field is not None and typing.get_origin(field.annotation) in (tuple, dict)
    if not (structured and isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        raise SettingsError(f"{key} is not valid JSON: {error}") from None
