"""`kinesight events`: describe, convert, draw and tensorise recordings."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from kinesight.cli.options import Command, SectionedCommand, settings_options
from kinesight.cli.progress import progress_bar
from kinesight.settings import Settings
from kinesight.settings.events import PIPELINE_ONLY_KEYS, EventSettings
from kinesight.settings.output import OutputSettings
from kinesight.settings.source import SourceSettings
from kinesight.settings.sparse import READING_KEYS

_FILE = click.Path(path_type=Path)

_ASSUMED = {
    "time_unit": "times are in {} (the file does not say; see --time-unit)",
    "camera": "the camera is a {} (the file does not say)",
}

_NOT_READING = EventSettings.model_fields.keys() - READING_KEYS
_NOT_PRIVACY = OutputSettings.model_fields.keys() - {"privacy"}

_reading_options = settings_options(
    EventSettings, OutputSettings, exclude=_NOT_READING | _NOT_PRIVACY
)
_window_options = settings_options(
    SourceSettings,
    EventSettings,
    OutputSettings,
    exclude=PIPELINE_ONLY_KEYS
    | _NOT_PRIVACY
    | SourceSettings.model_fields.keys() - {"start", "end"},
)


def _source_and_out(function: Command) -> Command:
    """The output may be the second argument or, as in `kinesight run`, follow `--out`."""
    function = click.option("--out", "-o", type=_FILE, help="The file to write.")(function)
    function = click.argument("target", metavar="[OUT]", type=_FILE, required=False)(function)
    return click.argument("source", type=_FILE)(function)


def _one_output(target: Path | None, out: Path | None) -> Path:
    if (chosen := target or out) is None or (target and out):
        raise click.UsageError("name one file to write")
    return chosen


@contextmanager
def _percent_bar(source: Path) -> Iterator[Callable[[float], None]]:
    shown = 0
    with progress_bar(source.name, 100) as advance:

        def show(done: float) -> None:
            nonlocal shown
            advance(int(100 * done) - shown)
            shown = int(100 * done)

        yield show


@click.group("events")
def command() -> None:
    """Describe, convert, draw or tensorise event recordings.

    They may be Prophesee RAW or DAT, AEDAT, HDF5, NPY, NPZ, ROS bags, N-MNIST .bin, CSV or text,
    or Kinesight's own .mcap recordings.
    """


@command.command(cls=SectionedCommand)
@_reading_options
@click.argument("files", nargs=-1, required=True, type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each file.")
def info(files: tuple[Path, ...], as_json: bool, settings: Settings) -> None:
    """Print each recording's format, size, counts and times."""
    from kinesight.core.errors import Failures
    from kinesight.events.summary import summarise
    from kinesight.events.windows import open_reader

    with Failures() as failures:
        for path in files:
            with failures.collect(), open_reader(path, settings, keep_triggers=True) as reader:
                facts = summarise(reader)
                click.echo(json.dumps(facts) if as_json else _for_people(facts))


def _for_people(facts: dict[str, Any]) -> str:
    guessed = "" if facts["size_stated"] else " or more (the file does not say)"
    rows = {
        "format": facts["format"],
        "stream": len(facts["streams"]) > 1
        and f"{facts['stream']} (of {', '.join(facts['streams'][:8])}; see --event-stream)",
        "assumed": "; ".join(
            _ASSUMED[key].format(value) for key, value in facts["assumed"].items()
        ),
        "sensor": f"{facts['width']}x{facts['height']}{guessed}",
        "events": f"{facts['events']} ({facts['on']} on, {facts['off']} off)",
        "time": facts["events"]
        and f"{facts['first_us']} to {facts['last_us']} us ({facts['duration_s']:.6f} s)",
        "rate": facts["events_per_s"] and f"{facts['events_per_s']} events/s",
        "outside": (
            facts["events"]
            and (facts["max_x"] >= facts["width"] or facts["max_y"] >= facts["height"])
        )
        and f"events reach x = {facts['max_x']}, y = {facts['max_y']}",
        "unsorted": facts["steps_back"] and f"time steps back {facts['steps_back']} time(s)",
        "triggers": facts["triggers"],
        "frames": facts["frames"],
        "cut": facts["cut"] and "the file ends early",
    }
    return "\n".join(
        [facts["file"], *(f"  {key:9}{value}" for key, value in rows.items() if value)]
    )


@command.command(cls=SectionedCommand)
@_reading_options
@_source_and_out
@click.option("--sort", is_flag=True, help="Put the events in order of time, in memory.")
def convert(
    source: Path, target: Path | None, out: Path | None, sort: bool, settings: Settings
) -> None:
    """Copy every event to a .dat, .npy, .h5 or .csv file, or refuse if it cannot hold them."""
    from kinesight.events import convert_events

    out = _one_output(target, out)
    with _percent_bar(source) as show:
        count = convert_events(source, out, settings, sort=sort, progress=show)
    click.echo(f"{out}: {count} events", err=True)


@command.command(cls=SectionedCommand)
@_window_options
@_source_and_out
@click.option(
    "--speed", default=1.0, metavar="X", help="Play at this many times real time.  [default: 1]"
)
def render(
    source: Path, target: Path | None, out: Path | None, speed: float, settings: Settings
) -> None:
    """Draw every window into an .mp4, or one into a .png or .jpg."""
    from kinesight.events import render_events

    out = _one_output(target, out)
    with _percent_bar(source) as show:
        count = render_events(
            source,
            out,
            settings,
            start_s=settings.start,
            end_s=settings.end,
            speed=speed,
            progress=show,
        )
    click.echo(f"{out}: {count} picture(s)", err=True)


@command.command(cls=SectionedCommand)
@_window_options
@_source_and_out
def tensors(source: Path, target: Path | None, out: Path | None, settings: Settings) -> None:
    """Write every window's tensor (histo, unless --tensor says otherwise) to an .h5 file."""
    from kinesight.events import write_tensors

    out = _one_output(target, out)
    with _percent_bar(source) as show:
        shape = write_tensors(
            source, out, settings, start_s=settings.start, end_s=settings.end, progress=show
        )
    click.echo(f"{out}: data {list(shape)}", err=True)
