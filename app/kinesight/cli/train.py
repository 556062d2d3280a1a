"""`kinesight train`"""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from kinesight.cli.options import SectionedCommand, flag_for
from kinesight.cli.progress import progress_bar
from kinesight.core.files import check_output
from kinesight.settings.events import EventSettings
from kinesight.settings.sparse import READING_KEYS, TrainSettings

if TYPE_CHECKING:
    from kinesight.sparse.training.loop import Trainer


@click.command("train", cls=SectionedCommand)
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="The .safetensors file to write.",
)
@click.option("--resume", is_flag=True, help="Go on from where an interrupted run stopped.")
def command(data: Path, out: Path, resume: bool, **options: Any) -> None:
    """Train a sparse network for `kinesight run --classify` or `--segment`.

    DATA is an event recording with a label file (start,end,label), or a folder. The folder holds
    such recordings, or a folder of recordings or pose clips for each class, or labelled point
    clouds. If it has a train folder, its val folder is for validation, and its test folder is
    scored once at the end.

    Progress goes to stderr, and the final scores to stdout as JSON.
    """
    origin = click.get_current_context().get_parameter_source
    typed = {key: v for key, v in options.items() if origin(key) is ParameterSource.COMMANDLINE}
    reading = {key: typed.pop(key) for key in READING_KEYS if key in typed}
    settings = TrainSettings.of(**typed)
    if out.suffix.lower() != ".safetensors":
        raise ValueError(f"{out}: a model's name must end in .safetensors")
    check_output(out)
    checkpoint = out.with_suffix(".checkpoint")
    if checkpoint.exists() and not resume:
        raise ValueError(f"{checkpoint} is an unfinished run: add --resume, or delete it")
    if resume and not checkpoint.exists():
        raise ValueError(f"there is no run to resume: {checkpoint} does not exist")
    if not find_spec("torch"):
        raise ImportError(
            "training needs torch: in Kinesight's source folder, run pip install '.[torch]'"
        )

    import json

    from kinesight.sparse.threads import set_threads
    from kinesight.sparse.training.dataset import evaluate
    from kinesight.sparse.training.folders import read_dataset
    from kinesight.sparse.training.loop import Trainer

    set_threads(settings.threads)
    dataset = read_dataset(data, settings, **reading)
    trainer = Trainer(dataset, settings)
    if resume:
        trainer.load_checkpoint(checkpoint)
    click.echo(
        f"{len(dataset.classes)} classes of {dataset.encoding.kind}: {len(dataset.train)} examples "
        f"to train on, {len(dataset.validation)} to validate, {len(dataset.test)} to test",
        err=True,
    )
    try:
        _run_epochs(trainer, checkpoint)
    except KeyboardInterrupt:
        if checkpoint.exists():
            click.echo("to go on, repeat the command with --resume", err=True)
        raise

    model = trainer.model()
    model.save(out)
    checkpoint.unlink()
    report: dict[str, Any] = {"model": str(out), "classes": model.classes}
    for split, examples in (("validation", dataset.validation), ("test", dataset.test)):
        if examples:
            report[split] = evaluate(model, examples).summary()
    click.echo(json.dumps(report))


def _run_epochs(trainer: "Trainer", checkpoint: Path) -> None:
    while trainer.epochs_done < trainer.settings.epochs:
        name = f"epoch {trainer.epochs_done + 1}/{trainer.settings.epochs}"
        with progress_bar(name, trainer.steps_per_epoch) as advance:
            epoch = next(trainer.epochs(advance))
        trainer.save_checkpoint(checkpoint)
        validated = f"; validation {epoch.validation}" if epoch.validation else ""
        click.echo(f"{name}: loss {epoch.loss:.4f}{validated}", err=True)


command.params += [
    flag_for(key, TrainSettings.heading, field) for key, field in TrainSettings.model_fields.items()
]
command.params += [
    flag_for(key, "Event files", EventSettings.model_fields[key]) for key in READING_KEYS
]
