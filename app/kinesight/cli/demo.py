"""`kinesight demo`"""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from kinesight.cli.options import SectionedCommand, settings_options
from kinesight.cli.run import run_to_end
from kinesight.settings import Settings

_FOLDER = Path("kinesight-demo")
_EVENT_SAMPLE = "evt2.raw"
# The event sample lasts a tenth of a second.
_SLOW_MOTION = {"window_ms": 1, "speed": 0.025, "tensor": "exponential_surface", "tau_ms": 12}
_NEXT_STEPS = (
    ("demo --view", "watch the sample on a web page, and draw zones and lines"),
    ("run VIDEO --out drawn.mp4", "find the people in a video of your own"),
    ("run camera --falls --view", "watch your camera, with alerts for falls"),
    ("demo --events", "see what an event camera sees"),
    ("doctor", "check this machine's cameras and accelerators"),
)


@click.command("demo", cls=SectionedCommand)
@click.option("--events", is_flag=True, help="Show an event camera's view of sparklers instead.")
@settings_options(exclude=["sources"])
def command(settings: Settings, events: bool) -> None:
    """Run a sample, and write the drawn video and the results into ./kinesight-demo.

    With --view, play it again and again on a web page instead. The people are from
    Intel's sample videos (CC BY 4.0), the sparklers from Prophesee.
    """
    from kinesight_models import PEOPLE_SAMPLE, fetch

    sample = fetch(_EVENT_SAMPLE if events else PEOPLE_SAMPLE)
    name = "events" if events else "people"
    if events:
        unset = _SLOW_MOTION.keys() - settings.model_fields_set
        settings = Settings.of(settings, **{key: _SLOW_MOTION[key] for key in unset})
    files = [] if settings.view else [f"{_FOLDER / name}.mp4", f"{_FOLDER / name}.jsonl"]
    run_to_end(Settings.of(settings, sources=sample, out=settings.out or files), repeat=True)
    if not settings.view:
        _suggest_next_steps()


def _suggest_next_steps() -> None:
    program = "kinesight"
    if not shutil.which(program):  # `make demo` does not activate its environment.
        program = f"{shlex.quote(os.path.relpath(sys.executable))} -m kinesight"
    click.echo("\nWhat to try next:", err=True)
    for arguments, purpose in _NEXT_STEPS:
        click.echo(f"  To {purpose}:\n    {program} {arguments}", err=True)
