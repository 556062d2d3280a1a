"""Running the user's files and modules that the `plugins` setting names."""

import runpy
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from kinesight.settings import SettingsError


def load_plugins(names: Iterable[str]) -> list[Mapping[str, Any]]:
    """Run each `.py` file and import each module, and return the names that each defines.

    A plugin runs once in a process, however often it is named.
    """
    return [_load(name) for name in names]


def _load(name: str) -> Mapping[str, Any]:
    try:
        if name.endswith(".py"):
            return _run_once(Path(name).expanduser().resolve())
        return vars(import_module(name))
    except Exception as error:
        raise SettingsError(f"the plugin {name} failed: {type(error).__name__}: {error}") from error


@cache
def _run_once(path: Path) -> Mapping[str, Any]:
    return runpy.run_path(str(path))
