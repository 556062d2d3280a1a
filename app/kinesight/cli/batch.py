"""`kinesight batch`"""

import functools
import logging
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kinesight.batch.jobs import ClipJob, Job, PoseJob, TensorJob
from kinesight.cli.options import Command, SectionedCommand, flag_for, settings_options
from kinesight.cli.progress import progress_bar
from kinesight.settings import Settings
from kinesight.settings.clips import ClipSettings

if TYPE_CHECKING:
    from kinesight.batch import Outcome

_log = logging.getLogger(__name__)
_TREE_OPTIONS = (
    click.argument("root", type=click.Path(path_type=Path)),
    click.option(
        "-o", "--out", required=True, type=click.Path(path_type=Path), help="Mirror the tree here."
    ),
    click.option(
        "--glob",
        "globs",
        multiple=True,
        metavar="PATTERN",
        help="Take only files whose name, or path under ROOT, matches. May repeat.",
    ),
    click.option(
        "--workers", type=int, metavar="N", help="Local processes; by default one a core."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler's workers."),
    click.option("--force", is_flag=True, help="Also redo what is already done."),
)


def _tree_options(function: Command) -> Command:
    for option in reversed(_TREE_OPTIONS):
        function = option(function)
    return function


def _job_options(job: type[Job], function: Command) -> Command:
    """The flags of the job's settings, and `--format` if it offers a choice."""
    function = settings_options(exclude=Settings.model_fields.keys() - job.keys)(function)
    if len(job.known_formats) == 1:
        return function
    return click.option(
        "--format",
        "formats",
        multiple=True,
        metavar="|".join(job.known_formats),
        help=f"What to write into a folder. May repeat.  [default: {job.known_formats[0]}]",
    )(function)


def clip_options(function: Command) -> Command:
    """The flags that `kinesight clips` and `kinesight batch clips` share, passed as `job`."""

    @functools.wraps(function)
    def with_job(settings: Settings, formats: Sequence[str], **arguments: Any) -> None:
        values = {key: arguments.pop(key) for key in ClipSettings.model_fields}
        typed = {key: value for key, value in values.items() if value is not None}
        function(job=ClipJob(settings, formats=formats, **typed), **arguments)

    with_flags = _job_options(ClipJob, with_job)
    with_flags.__dict__["__click_params__"] += [
        flag_for(key, ClipSettings.heading, field)
        for key, field in reversed(ClipSettings.model_fields.items())
    ]
    return with_flags


@click.group("batch")
def command() -> None:
    """Process every file under a folder, here or on a Dask cluster.

    Outputs mirror the tree. A rerun does only what is new or changed. A bad file does not stop
    the rest, and makes the exit status 1.
    """


@command.command("poses", cls=SectionedCommand)
@_tree_options
@functools.partial(_job_options, PoseJob)
def _poses(settings: Settings, formats: Sequence[str], **tree: Any) -> None:
    """Find the people in each video, image and recording under ROOT."""
    run_batch(PoseJob(settings, formats=formats), **tree)


@command.command("tensors", cls=SectionedCommand)
@_tree_options
@functools.partial(_job_options, TensorJob)
def _tensors(settings: Settings, **tree: Any) -> None:
    """Turn each event file under ROOT into tensors."""
    run_batch(TensorJob(settings), **tree)


@command.command("clips", cls=SectionedCommand)
@_tree_options
@clip_options
def _clips(job: ClipJob, **tree: Any) -> None:
    """Cut clips from each video or event file under ROOT."""
    run_batch(job, **tree)


def run_batch(job: Job, root: Path, out: Path, **options: Any) -> None:
    """Run with a progress bar and a closing table. Exits with 1 if any file failed."""
    from kinesight.batch import Batch

    began = time.perf_counter()
    batch = Batch(job, root, out, **options)
    outcomes: list[Outcome] = []
    try:
        with progress_bar("files", len(batch)) as advance, closing(iter(batch)) as running:
            for outcome in running:
                outcomes.append(outcome)
                for warning in outcome.warnings:
                    _log.warning("%s", warning)
                if outcome.error:
                    _log.error("%s", outcome.error)
                advance()
    finally:
        if outcomes:
            _print_table(job, outcomes, len(batch), time.perf_counter() - began)
    if any(outcome.error for outcome in outcomes):
        sys.exit(1)


def _print_table(job: Job, outcomes: Sequence["Outcome"], files: int, seconds: float) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    items = f"{sum(outcome.items for outcome in outcomes):,}"
    rows = [
        ("", "files", job.unit, "seconds"),
        ("done", f"{counts['done']:,}", items, ""),
        ("skipped", f"{counts['skipped']:,}", "", ""),
        ("failed", f"{counts['failed']:,}", "", ""),
        *([("left", f"{files - len(outcomes):,}", "", "")] if len(outcomes) < files else []),
        ("total", f"{files:,}", items, f"{seconds:,.1f}"),
    ]
    for row in rows:
        click.echo("{:<8}{:>9}{:>13}{:>10}".format(*row).rstrip())
    for outcome in sorted((each for each in outcomes if each.error), key=lambda each: each.name):
        click.echo(f"failed: {outcome.error}")
