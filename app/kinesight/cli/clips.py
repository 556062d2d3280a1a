"""`kinesight clips`"""

import glob
import logging
import re
from itertools import chain, islice
from pathlib import Path

import click

from kinesight.batch.jobs import ClipJob
from kinesight.cli.batch import clip_options, run_batch
from kinesight.cli.options import SectionedCommand
from kinesight.cli.progress import progress_bar
from kinesight.core.files import check_output, readable_name
from kinesight.settings import SettingsError
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES
from kinesight_drivers.frames.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from kinesight_drivers.recordings.names import is_segment_folder

_LABEL = r"\.(frames|events|person\d+(-part\d+)?)-\d+"


@click.command("clips", cls=SectionedCommand)
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder; or, for one file, a name that ends in .npz, or .jpg or .png for a sheet.",
)
@clip_options
def command(source: Path, out: Path, job: ClipJob) -> None:
    """Cut clips from SOURCE: a video, an event file, a recording, or a folder tree of them.

    The outputs mirror a tree, so class folders give what `kinesight train` reads.
    """
    from kinesight_drivers.events.contents import is_ros2_folder

    ending = "" if out.is_dir() else out.suffix.lower()
    named = ending[1:] in job.known_formats
    is_tree = source.is_dir() and not (is_segment_folder(source) or is_ros2_folder(source))
    if named and is_tree:
        raise SettingsError(f"{source} is a folder, so --out must be one too")
    if named and click.get_current_context().params["formats"]:
        raise SettingsError(f"the name {out} already gives the format: leave out --format")
    if not named and ending in VIDEO_SUFFIXES | IMAGE_SUFFIXES | EVENT_SUFFIXES:
        raise SettingsError(f"cannot write {out}: name a folder, or end it in .npz, .jpg or .png")
    if is_tree:
        run_batch(job, source, out)
    elif named:
        _cut_file(job, source, out.with_suffix(""), [out.suffix], plain_if_alone=True)
    else:
        _cut_file(job, source, out / source.absolute().name, [f".{each}" for each in job.formats])


def _cut_file(
    job: ClipJob, source: Path, stem: Path, suffixes: list[str], *, plain_if_alone: bool = False
) -> None:
    from kinesight.batch.clip_plan import cut_clips, save_clip

    check_output(Path(f"{stem}{suffixes[0]}"), [source])
    clips = cut_clips(source, readable_name(source), job.plan, job.settings)
    first = list(islice(clips, 2))
    if not first:
        raise ValueError(f"{source} gave no clips; --min-poses admits shorter tracks")
    earlier = {
        path
        for path in stem.parent.glob(f"{glob.escape(stem.name)}.*")
        if path.suffix in suffixes and re.fullmatch(_LABEL, path.stem[len(stem.name) :])
    }
    with progress_bar("clips", None) as advance:
        for label, clip in chain(first, clips):
            for suffix in suffixes:
                middle = "" if plain_if_alone and len(first) == 1 else f".{label}"
                save_clip(path := Path(f"{stem}{middle}{suffix}"), clip)
                click.echo(readable_name(path))
                earlier.discard(path)
            advance()
    if earlier:
        logging.getLogger(__name__).warning(
            "%d clips of an earlier run are still there, such as %s", len(earlier), min(earlier)
        )
