"""`kinesight bench`"""

import dataclasses
import json
import logging
from typing import TYPE_CHECKING

import click

from kinesight.cli.options import SectionedCommand, refuse_unused_flags, settings_options
from kinesight.settings import SECTIONS, Settings
from kinesight.settings.history import HistorySettings
from kinesight.settings.mqtt import MqttSettings
from kinesight.settings.output import OutputSettings
from kinesight.settings.recording import RecordingSettings
from kinesight.settings.view import ViewSettings

if TYPE_CHECKING:
    from kinesight.service.bench import Timings

_OUTPUT_SECTIONS = (OutputSettings, ViewSettings, RecordingSettings, MqttSettings, HistorySettings)


@click.command("bench", cls=SectionedCommand)
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 600, min_open=True),
    default=10,
    metavar="X",
    show_default=True,
    help="How long to measure.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@settings_options(*(section for section in SECTIONS if section not in _OUTPUT_SECTIONS))
def command(settings: Settings, seconds: float, as_json: bool) -> None:
    """Time each stage on this machine, on SOURCE or on a sample video. Nothing is written.

    A file runs flat out. A camera, or a file with --realtime, also shows the latency.
    """
    from kinesight.service.bench import measure
    from kinesight.service.throttling import throttling

    timings = measure(settings, seconds, refuse_unused_flags)
    click.echo(json.dumps(dataclasses.asdict(timings)) if as_json else _table(timings))
    if any(throttling() or ()):
        logging.getLogger(__name__).warning("this Pi has been throttled: see `kinesight doctor`")


def _table(timings: "Timings") -> str:
    drivers = [f"{job} on {driver}" for job, driver in timings.drivers.items()]
    drops = [f"{count} dropped at {where}" for where, count in timings.drops.items()]
    totals = [
        f"{timings.results_per_s:.1f} results a second",
        f"{timings.busy_cores:.1f} cores busy",
        f"{timings.peak_memory_mb:.0f} MB at most",
    ]
    return "\n".join(
        [
            ", ".join([timings.source, f"{timings.width}x{timings.height}", *drivers]),
            "",
            f"{'stage':<12}{'calls':>8}{'median ms':>12}{'p99 ms':>10}",
            *(
                f"{name:<12}{stage.calls:>8}{stage.median_ms:>12.2f}{stage.p99_ms:>10.2f}"
                for name, stage in timings.stages.items()
            ),
            "",
            ", ".join(totals + drops),
        ]
    )
