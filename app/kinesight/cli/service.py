"""`kinesight service`"""

import logging
import os
from functools import partial
from pathlib import Path

import click

from kinesight.core.errors import describe
from kinesight.settings.load import load_cameras

_config = partial(click.option, "--config", type=click.Path(path_type=Path))
_root = click.option(
    "--root",
    type=click.Path(path_type=Path, file_okay=False),
    default="/",
    help="Work on the files below this folder, and leave the running system alone.",
)


@click.group("service")
def command() -> None:
    """Install, remove or run the systemd service."""


@command.command()
@_root
@_config(help="Start with these settings, and not the example ones.")
def install(root: Path, config: Path | None) -> None:
    """Install the service, or upgrade it, and start it.

    It fetches the models and compiles the kernels now, so that booting needs neither.
    """
    from kinesight.service.install import install

    os.umask(0o022)  # The service's user must be able to enter the new folders.
    install(root, config)


@command.command()
@_root
def uninstall(root: Path) -> None:
    """Stop and remove the service. Its settings and results stay."""
    from kinesight.service.install import uninstall

    uninstall(root)


@command.command()
@_config(envvar="KINESIGHT_CONFIG", help="The TOML settings, which SIGHUP reads again.")
@click.option(
    "--state",
    type=click.Path(path_type=Path, file_okay=False),
    default=lambda: os.environ.get("STATE_DIRECTORY", "").partition(":")[0] or ".",
    help="Keep what is set on the page, and the history, here. "
    "By default, the folder that systemd names, or else the working folder.",
)
def run(config: Path | None, state: Path) -> None:
    """Run in the foreground, as systemd does."""
    from kinesight.service.signals import Signals

    if config and config.is_fifo():
        raise click.BadParameter(
            "is a pipe, which a reload could not read again", param_hint="--config"
        )
    signals = Signals()  # Before the slow imports, during which SIGHUP would otherwise kill.
    from kinesight.service.supervisor import StuckError, Supervisor

    # Named after the settings file, so that two files that are tried in one folder stay apart.
    saved_path = state / f"{config.stem if config else 'kinesight'}.saved.json"
    status = 0
    try:
        Supervisor(config, saved_path, signals).run()
    except StuckError as error:
        logging.getLogger(__name__).error(describe(error))
        status = 1
    # The files are finished. A normal exit would take long to unload the libraries, and
    # picamera2's exit handler can hang on a stalled camera.
    logging.shutdown()
    os._exit(status)


@command.command(hidden=True)
@_config()
def warm(config: Path | None) -> None:
    """Fill the caches that the environment names. `install` runs this."""
    from kinesight.service.warming import fill_caches

    for settings in load_cameras(config).values():
        fill_caches(settings)
