"""`kinesight config`"""

import json
import logging
from pathlib import Path

import click

from kinesight.core.errors import describe
from kinesight.settings import Settings, SettingsError
from kinesight.settings.load import load_cameras
from kinesight.settings.reference import example_toml, given_values

_log = logging.getLogger(__name__)


@click.command("config")
@click.option(
    "--check",
    "path",
    type=click.Path(path_type=Path),
    help="Check this file, and print the settings that it and the environment give.",
)
def command(path: Path | None) -> None:
    """Print every setting as a commented TOML file, or check such a file."""
    if path is None:
        click.echo(example_toml(), nl=False)
        return
    for name, settings in load_cameras(path).items():
        _check_parts(settings)
        if name:
            click.echo(f"[cameras.{json.dumps(name, ensure_ascii=False)}]")
        for line in given_values(settings):
            click.echo(line)
    _log.info("%s is valid", path)


def _check_parts(settings: Settings) -> None:
    """Build the sources and outputs, which opens no device and writes nothing."""
    from kinesight import Pipeline
    from kinesight.assembly.clip_events import check_clip_events

    for name in sorted(settings.unknown_rest_zones):
        _log.warning("rest_zones names %r, which is no zone unless one is drawn on the page", name)
    # Without sources of its own, the file is for a camera or for those on the command line.
    if settings.filmed_at and not settings.sources:
        _log.info("with filmed_at, these settings are for a file that you name, and not a camera")
        settings = Settings.of(settings, filmed_at=None)
    try:
        with Pipeline(*settings.sources or ["picamera"], settings=settings) as pipeline:
            check_clip_events(settings, pipeline.fields, pipeline.sources)
    except SettingsError:
        raise
    except (OSError, ValueError) as error:
        _log.warning("for this user and in this folder, a run would fail: %s", describe(error))
