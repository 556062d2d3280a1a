"""Settings from a TOML file, overridden by the environment, overridden by flags."""

import json
import logging
import os
import tomllib
import typing
from pathlib import Path
from typing import Any

from kinesight.settings import Settings, SettingsError, Shapes

_PREFIX = "KINESIGHT_"
_OTHER_VARIABLES = {"cache", "config", "data", "debug", "mirror", "released"}


def load_settings(path: Path | None = None, /, **flags: Any) -> Settings:
    from_file = _read_file(path) if path else {}
    typed = {**_read_environment(), **flags}
    return Settings.of(**from_file | {key: _from_text(key, text) for key, text in typed.items()})


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from error
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise SettingsError(f"{path} gives a setting twice, in two spellings")
    for key, value in values.items():
        if key not in Settings.model_fields and isinstance(value, dict):
            raise SettingsError(f"{path}: remove the heading [{key}]; settings stand at the top")
    for key in Settings.marked(Shapes):
        if name := _stray_setting(key, values.get(key)):
            raise SettingsError(f"{path}: move {name} above [{key}], where it is read as a shape")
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
