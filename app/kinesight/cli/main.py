"""The `kinesight` command: finds the subcommand, and turns failures into one line."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

# Listed here so that `--help` imports none of them. Each module has a `command`.
_COMMANDS = {
    "demo": "Find the people in a sample video.",
    "run": "Process videos, images, event files, recordings or cameras.",
    "history": "List, count or export what has happened.",
    "doctor": "Check this machine, and say how to fix what is wrong.",
    "bench": "Time each stage on this machine.",
    "config": "Print an example settings file, or check one.",
    "service": "Install, remove or run the systemd service.",
    "model": "Fetch, inspect and rewrite models.",
    "events": "Describe, convert, draw or tensorise event recordings.",
    "clips": "Cut sampled clips from video, events or people's tracks.",
    "batch": "Process a folder tree, here or on a Dask cluster.",
    "train": "Train a sparse network.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"kinesight.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            sys.exit(130)
        except (OSError, ValueError, RuntimeError, ImportError, MemoryError) as error:
            if os.environ.get("KINESIGHT_DEBUG"):
                raise
            from kinesight.core.errors import describe
            from kinesight.settings import SettingsError

            click.echo(f"kinesight: {describe(error)}", err=True)
            sys.exit(2 if isinstance(error, SettingsError) else 1)


@click.group(
    "kinesight",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kinesight")
def main() -> None:
    """People, feature tracks and event tensors from frame and event cameras."""
    # Work runs side by side already, so these libraries' own threads would only spin.
    for name in ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # pydantic would otherwise read every installed package's metadata, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Collecting among numba's many objects on the way out would take a quarter of a short run.
    atexit.register(gc.freeze)
    from kinesight.core.logs import log_to_stderr

    log_to_stderr()
