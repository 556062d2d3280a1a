"""Running the user's files and modules that the `plugins` setting names."""

import runpy
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

from kinesight.settings import SettingsError


def load_plugins(names: Iterable[str]) -> None:
    """Run each `.py` file and import each module, so that it registers what it brings.

    A plugin runs once in a process, however often it is named.
    """
    for name in names:
        try:
            if name.endswith(".py"):
                _run_once(Path(name).expanduser().resolve())
            else:
                import_module(name)
        except Exception as error:
            raise SettingsError(
                f"the plugin {name} failed: {type(error).__name__}: {error}"
            ) from error


@cache
def _run_once(path: Path) -> None:
    runpy.run_path(str(path))
