"""`kinesight model`: fetching, inspecting and rewriting models."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from kinesight.core.files import atomic_path, check_output, reading_model
from kinesight.settings.sizes import parse_size
from kinesight_models import MANIFEST, SCHEMA, fetch

_FILE = click.Path(path_type=Path)
_source = click.argument("source", type=_FILE)
_out = click.option("-o", "--out", type=_FILE, required=True, help="The file to write.")
_schema = click.option(
    "--schema", type=_FILE, help="TensorFlow's schema.fbs. By default it is downloaded."
)


@click.group("model")
def command() -> None:
    """Fetch, inspect and rewrite models.

    A SOURCE is a file, or the name of one that `fetch --list` shows.
    """


@command.command("fetch")
@click.argument("names", nargs=-1)
@click.option("--list", "only_list", is_flag=True, help="Show licences and URLs; fetch nothing.")
def fetch_files(names: tuple[str, ...], only_list: bool) -> None:
    """Download files (by default, every model) and print their paths."""
    if only_list:
        for entry in MANIFEST.values():
            click.echo(f"{entry.name}\t{entry.licence}\t{entry.url}")
        return
    for name in names or [name for name in MANIFEST if name.endswith(".tflite")]:
        click.echo(fetch(name))


@command.command()
@_source
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def inspect(source: Path, as_json: bool) -> None:
    """Show tensors, operators, quantisation and the decoder's hidden options."""
    import kinesight_tools

    with reading_model(_located(source)) as content:
        facts = kinesight_tools.inspect(content)
    click.echo(json.dumps(facts) if as_json else "\n".join(_report(facts)))


@command.command()
@_source
@_out
def strip(source: Path, out: Path) -> None:
    """Remove Coral's or YOLO's decoder, and all that it alone used."""
    import kinesight_tools

    _rewrite(source, out, kinesight_tools.strip)


@command.command()
@_source
@_out
def int8(source: Path, out: Path) -> None:
    """Rewrite uint8 layers as int8, which is faster on a CPU."""
    import kinesight_tools

    _rewrite(source, out, kinesight_tools.to_int8)


@command.command()
@_source
@click.option("--size", required=True, metavar="WxH", help="The new input, such as 801x449.")
@_out
def resize(source: Path, size: str, out: Path) -> None:
    """Give a CPU model another input size."""
    import kinesight_tools

    width, height = parse_size(size)
    _rewrite(source, out, lambda model: kinesight_tools.resize(model, width, height))


@command.command("to-json")
@_source
@_out
@_schema
def to_json(source: Path, out: Path, schema: Path | None) -> None:
    """Write a model as JSON, through flatc, for editing."""
    import kinesight_tools

    found = schema or fetch(SCHEMA.name)
    _rewrite(source, out, lambda model: kinesight_tools.to_json(model, found).encode(), found)


@command.command("from-json")
@_source
@_out
@_schema
def from_json(source: Path, out: Path, schema: Path | None) -> None:
    """Turn that JSON back into a model."""
    import kinesight_tools

    found = schema or fetch(SCHEMA.name)
    _rewrite(
        source, out, lambda text: kinesight_tools.from_json(text.decode("utf-8-sig"), found), found
    )


def _located(source: Path) -> Path:
    return fetch(str(source)) if str(source) in MANIFEST and not source.exists() else source


def _rewrite(source: Path, out: Path, change: Callable[[bytes], bytes], *others: Path) -> None:
    check_output(out, [_located(source), *others])
    with reading_model(_located(source)) as content:
        changed = change(content)
    with atomic_path(out) as partial:
        partial.write_bytes(changed)


def _report(facts: dict[str, Any]) -> Iterator[str]:
    options = facts["decoder"] or {}
    kinds = Counter(operator["kind"] for operator in facts["operators"])
    yield f"runs on    {facts['runs_on']}"
    yield f"size       {facts['bytes']:,} bytes"
    yield "decoder    " + (
        ", ".join(
            f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}"
            for key, value in options.items()
        )
        or "none"
    )
    if noted := facts["metadata"]:
        yield "metadata   " + json.dumps(noted)
    yield "operators  " + ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    for role in ("input", "output"):
        for index in facts[f"{role}s"]:
            yield f"{role:<9}  {_tensor_line(index, facts['tensors'][index])}"
    yield "\nOperators"
    for index, operator in enumerate(facts["operators"]):
        yield f"{index:>4} {operator['kind']} {operator['inputs']} -> {operator['outputs']}"
    yield "\nTensors"
    for index, tensor in enumerate(facts["tensors"]):
        yield _tensor_line(index, tensor)


def _tensor_line(index: int, tensor: dict[str, Any]) -> str:
    scales, quantisation = tensor["scales"], ""
    if len(scales) > 1:
        quantisation = f"{len(scales)} scales, {min(scales):.4g} to {max(scales):.4g}"
    elif scales:
        quantisation = f"scale {scales[0]:.6g}, zero {sum(tensor['zero_points'])}"
    shape = "x".join(map(str, tensor["shape"]))
    return f"{index:>4} {tensor['type']:<7} {shape:<14} {quantisation:<28} {tensor['name']}"
