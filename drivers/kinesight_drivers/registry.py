"""Classes by name: one for each file of a package, and those that users add."""

import pkgutil
import re
import sys
from importlib import import_module
from typing import Any, Generic, TypeVar

Member = TypeVar("Member", bound=type[Any])


class Registry(Generic[Member]):
    """The file `NAME.py` in `package` registers the member NAME, and is imported on first use."""

    def __init__(self, package: str, reserved: tuple[str, ...] = ()) -> None:
        self._package = package
        self._reserved = reserved
        self._members: dict[str, Member] = {}
        files = pkgutil.iter_modules(sys.modules[package].__path__)
        self.built_in = tuple(file.name for file in files if not file.name.startswith("_"))

    def names(self) -> list[str]:
        """Users' members come first, so that they are preferred. Nothing is imported."""
        return [*(name for name in self._members if name not in self.built_in), *self.built_in]

    def __getitem__(self, name: str) -> Member:
        if name in self.built_in:
            import_module(f"{self._package}.{name}")
        return self._members[name]

    def add(self, member: Member, base: type) -> None:
        """A user's member replaces an earlier one of its name, but never a built-in one."""
        if not (isinstance(member, type) and issubclass(member, base)):
            raise TypeError(f"{member!r} is not a subclass of {base.__name__}")
        name = getattr(member, "name", None)
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
            raise ValueError(f"{member.__name__} needs a `name` in lower case, not {name!r}")
        is_built_in = member.__module__ == f"{self._package}.{name}"
        if name in (*self.built_in, *self._reserved) and not is_built_in:
            raise ValueError(f"the name {name!r} is taken")
        if missing := sorted(getattr(member, "__abstractmethods__", ())):
            raise TypeError(f"{member.__name__} must define {' and '.join(missing)}")
        self._members[name] = member
