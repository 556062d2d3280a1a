"""Flags made from the settings model."""

import functools
import typing
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from kinesight.settings import SECTIONS, Section, Settings, SettingsError, Shapes
from kinesight.settings.load import load_settings

Command = Callable[..., None]
_METAVARS = {int: "N", float: "X", Path: "PATH", dict: "NAME=CORNERS"}


class _Flag(click.Option):
    heading: str


class SectionedCommand(click.Command):
    """A command whose help lists the flags under their sections' headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Options"), []).append(row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def settings_options(
    *sections: type[Section], exclude: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command `--config` and the flags of `sections` (of all, if none is named).

    The command receives them as `settings`. Its own `sources` argument joins the settings too,
    when the section that holds it is among those named and it is not excluded.
    """
    fields = {
        key: (section.heading, field)
        for section in sections or SECTIONS
        for key, field in section.model_fields.items()
        if key not in exclude
    }

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(config: Path | None, camera: str | None, **arguments: Any) -> None:
            values = {key: arguments.pop(key) for key in fields.keys() & arguments.keys()}
            keys = typed_keys()
            typed = {key: value for key, value in values.items() if key in keys}
            function(settings=load_settings(config, camera=camera, **typed), **arguments)

        flags = [flag_for(key, *rest) for key, rest in fields.items() if key != "sources"]
        command.__dict__["__click_params__"] = [
            *reversed(flags),
            *function.__dict__.get("__click_params__", ()),
        ]
        click.option("--camera", metavar="NAME", help="Take this camera of that file.")(command)
        return click.option(
            "--config",
            type=click.Path(path_type=Path),
            envvar="KINESIGHT_CONFIG",
            help="Read settings from this TOML file; flags and the environment override it.",
        )(command)

    return decorate


def typed_keys() -> set[str]:
    """The names of the flags and arguments that were typed on this command line."""
    context = click.get_current_context()
    origin = context.get_parameter_source
    return {key for key in context.params if origin(key) is ParameterSource.COMMANDLINE}


def refuse_unused_flags(unused: Mapping[str, str]) -> None:
    """Refuse those of a pipeline's unused settings that were typed on this command line."""
    if typed := [key for key in unused if key in typed_keys()]:
        raise SettingsError("; ".join(f"--{key.replace('_', '-')} {unused[key]}" for key in typed))


def flag_for(key: str, heading: str, field: FieldInfo) -> click.Option:
    name = key.replace("_", "-")
    default = field.get_default(call_default_factory=True)
    text = field.description or ""
    if field.annotation in (bool, bool | None):
        flag = _Flag([f"--{name}/--no-{name}"], help=text + ("  [default: on]" if default else ""))
    else:
        if isinstance(default, int | float | str) and default != "":
            text += f"  [default: {default}]"
        flag = _Flag(
            ["-o", "--out"] if key == "out" else [f"--{name}"],
            help=text,
            multiple=Settings.takes_several(key) or Shapes in field.metadata,
            metavar=_metavar(field.annotation),
        )
    flag.heading = heading
    return flag


def _metavar(annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return "|".join(map(str, parts))
    kind = origin or annotation
    return _METAVARS.get(kind) or (_metavar(parts[0]) if parts else "TEXT")
