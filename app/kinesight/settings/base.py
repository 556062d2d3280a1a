"""What every section of the settings shares."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

_ULTRALYTICS_NAMES = {
    "conf": "score_threshold",
    "imgsz": "size",
    "max_det": "max_poses",
    "save": "out",
    "show": "view",
    "vid_stride": "detect_every",
}


class SettingsError(ValueError):
    """A key or value that cannot be used. Commands exit with status 2."""


class Live:
    """Marks a field, through `Annotated`, as one that may change while the pipeline runs."""


class Secret:
    """Marks a field, through `Annotated`, as one that must reach no log, page or recording."""


class Section(BaseModel):
    """A group of settings.

    A field has one name everywhere: `max_poses` in TOML and Python, `--max-poses` as a flag and
    `KINESIGHT_MAX_POSES` in the environment. Its description is its help and its reference entry.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
        protected_namespaces=(),
    )
    heading: ClassVar[str]

    @classmethod
    def of(cls, base: "Section | None" = None, /, **values: Any) -> Self:
        """Build from `values` over the fields shared with `base`, or raise SettingsError."""
        given = base.model_fields_set & cls.model_fields.keys() if base else ()
        values = {key: cls._listed(key, value) for key, value in values.items()}
        try:
            return cls.model_validate({**{key: getattr(base, key) for key in given}, **values})
        except ValidationError as error:
            raise SettingsError("; ".join(map(cls._explain, error.errors()))) from None

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any, about: ValidationInfo) -> Any:
        """A choice may be typed in capitals."""
        kind = cls.model_fields[about.field_name or ""].annotation
        if get_origin(kind) is Literal and isinstance(value, str):
            return next((each for each in get_args(kind) if each == value.lower()), value)
        return value

    @field_validator("*")
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        """Expand `~` in paths, since no shell does so for a settings file."""
        return value.expanduser() if isinstance(value, Path) else value

    @field_validator("*")
    @classmethod
    def _refuse_pipe(cls, value: Any) -> Any:
        """Opening one waits for a writer, where no signal can end the wait."""
        with suppress(OSError):  # Whoever opens the path reports that.
            if isinstance(value, Path) and value.is_fifo():
                raise ValueError("is a pipe: name a file")
        return value

    @classmethod
    def marked(cls, marker: type) -> list[str]:
        """The names of the fields that carry a marker, such as `Live` or `Secret`."""
        return [name for name, field in cls.model_fields.items() if marker in field.metadata]

    @classmethod
    def differ(cls, one: "Section | None", other: "Section | None") -> bool:
        """Whether any of this section's live settings differs between two sets of settings."""
        return one is not other and any(
            getattr(one, name) != getattr(other, name) for name in cls.marked(Live)
        )

    @classmethod
    def takes_several(cls, key: str) -> bool:
        """Whether a setting is a list of any length, so that its flag may repeat."""
        field = cls.model_fields.get(key)
        return field is not None and get_args(field.annotation)[-1:] == (...,)

    @classmethod
    def _listed(cls, key: str, value: Any) -> Any:
        """Accept a single item in place of a list, and Path objects in place of strings."""
        if not cls.takes_several(key):
            return value
        items = value if isinstance(value, list | tuple) else [value]
        return [str(item) if isinstance(item, PurePath) else item for item in items]

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        location = [str(part) for part in problem["loc"]]
        key = ".".join(location)
        message = str(problem["msg"]).removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden" and len(location) == 1:
            close = difflib.get_close_matches(key.lower(), cls.model_fields, n=3)
            if _ULTRALYTICS_NAMES.get(key) in cls.model_fields:
                close = [_ULTRALYTICS_NAMES[key]]
            if key == "stream":
                return (
                    "unknown setting 'stream': leave it out, since results always come one by one"
                )
            choices = " or ".join(close) if close else ", ".join(sorted(cls.model_fields))
            return f"unknown setting {key!r}: {'did you mean' if close else 'use one of'} {choices}"
        if not location:
            return message
        hidden = location[0] in cls.marked(Secret)
        return f"{key}: {message}" if hidden else f"{key} = {problem['input']!r}: {message}"
