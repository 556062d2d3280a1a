"""`kinesight history`"""

import heapq
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import click
import orjson

from kinesight.core.files import atomic_path, check_output
from kinesight.history import History
from kinesight.history.formats import (
    EVENT_COLUMNS,
    csv_chunks,
    event_record,
    total_columns,
    total_records,
)
from kinesight.history.periods import By, QueryError
from kinesight.history.reader import NAMED_BY, Filters, matching
from kinesight.settings import SettingsError
from kinesight.settings.history import default_history
from kinesight.settings.load import load_cameras, load_settings

Record = dict[str, Any]
_SERVICE_CONFIG = Path("/etc/kinesight/kinesight.toml")
_LATEST = 20
_log = logging.getLogger(__name__)


@click.command("history")
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(path_type=Path))
@click.option("--day", metavar="DAY", help="Only this day: today, yesterday or 2027-01-31.")
@click.option("--since", metavar="TIME", help="From this day or time on, such as 18:30 or 7d.")
@click.option("--until", metavar="TIME", help="Up to the end of this day, or up to this time.")
@click.option("--camera", multiple=True, metavar="NAME", help="Only this camera's. May repeat.")
@click.option("--kind", multiple=True, metavar="NAME", help="Only visit, crossing or alert, say.")
@click.option("--place", multiple=True, metavar="NAME", help="Only at this zone or line.")
@click.option("--event", multiple=True, metavar="NAME", help="Only enter, in or fall, say.")
@click.option("--last", type=click.IntRange(1, 100_000), metavar="N", help="Only the newest N.")
@click.option(
    "--totals",
    "by",
    type=click.Choice(["hour", "day"], case_sensitive=False),
    help="Count the events by local hour or day, instead of listing them.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path, allow_dash=True),
    help="Export to this .csv or .jsonl file; - prints CSV.",
)
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="KINESIGHT_CONFIG",
    help="Read the history that these settings name.",
)
@click.option("--history", "more_files", multiple=True, type=Path, hidden=True)
def command(
    files: tuple[Path, ...],
    more_files: tuple[Path, ...],
    last: int | None,
    by: By | None,
    out: Path | None,
    config: Path | None,
    **given: Any,
) -> None:
    """List, count or export what has happened.

    Without a FILE it reads history.db in this folder, or else the service's history. On the
    screen, with no time given, it lists the newest 20 events.
    """
    filters = cast(Filters, given)
    if out and str(out) != "-" and out.suffix.lower() not in (".csv", ".jsonl"):
        raise SettingsError(f"cannot write {out}: end its name in .csv or .jsonl")
    if last and by:
        raise SettingsError("--last is for events: give --totals a --day or --since instead")
    paths = {path.expanduser().resolve(): path for path in (*files, *more_files)}.values()
    histories = [History(path) for path in paths or [_usual_file(config)]]
    _remark_on_unknown_names(histories, given)
    if not (last or by or out or given["day"] or given["since"] or given["until"]):
        last = _LATEST
    try:
        records = _totals(histories, by, filters) if by else _events(histories, last, filters)
        first = list(islice(records, 1))
    except QueryError as error:
        raise SettingsError(str(error)) from None
    if not first:
        _log.info("no events match")
    if out:
        columns = total_columns(by) if by else EVENT_COLUMNS
        _export(chain(first, records), columns, out.expanduser(), [each.path for each in histories])
    elif first:
        _print(chain(first, records), by)


def _usual_file(config: Path | None) -> Path:
    """The history that the settings name, or else the service's."""
    installed = default_history()
    by_hand = Path(installed.name)  # `service run` keeps it in the working folder.
    try:
        if not (config or load_settings().history or by_hand.is_file()):
            config = _SERVICE_CONFIG if _SERVICE_CONFIG.exists() else None
        (path, *others) = {each.history for each in load_cameras(config).values()}
        if others:
            raise ValueError(f"the cameras of {config} keep several histories: name their FILEs")
        if config and config.resolve() == _SERVICE_CONFIG:
            path = installed.parent / (path or by_hand)
        path = path or (by_hand if by_hand.is_file() else installed)
        path.stat()
    except FileNotFoundError as error:
        raise ValueError(
            f"there is no history at {error.filename}: name its FILE, or keep one with --history"
        ) from None
    except (PermissionError, SettingsError) as error:
        if not isinstance(error.__cause__ or error, PermissionError):
            raise
        raise ValueError("the service's history is private: run this with sudo") from None
    return path


def _remark_on_unknown_names(histories: list[History], given: dict[str, Any]) -> None:
    """So that a mistyped name is not taken for a quiet day."""
    series = [each for history in histories for each in history.series()]
    for key in NAMED_BY:
        present = {getattr(each, key) for each in series} - {None}
        for name in given[key]:
            if not matching([name], present):
                known = ", ".join(sorted(present)) or "none"
                _log.warning("the history has no %s %r; it has %s", key, name, known)


def _events(histories: list[History], last: int | None, filters: Filters) -> Iterator[Record]:
    found = [
        reversed(history.latest(last, **filters)) if last else history.events(**filters)
        for history in histories
    ]
    events = heapq.merge(*found, key=lambda event: event.cursor)
    return map(event_record, list(events)[-last:] if last else events)


def _totals(histories: list[History], by: By, filters: Filters) -> Iterator[Record]:
    found = [total_records(history.totals(by, **filters), by) for history in histories]
    return heapq.merge(*found, key=itemgetter(by))


def _export(
    records: Iterable[Record], columns: tuple[str, ...], out: Path, inputs: list[Path]
) -> None:
    with ExitStack() as stack:
        file = sys.stdout.buffer
        if str(out) != "-":
            check_output(out, inputs)
            file = stack.enter_context(stack.enter_context(atomic_path(out)).open("wb"))
        if out.suffix.lower() == ".jsonl":
            file.writelines(orjson.dumps(record) + b"\n" for record in records)
        else:
            file.writelines(csv_chunks(records, columns))


def _print(records: Iterator[Record], by: By | None) -> None:
    """Aligned a page at a time, so that any number of lines takes little memory."""
    while page := [_line(record, by) for record in islice(records, 1000)]:
        widths = [max(map(len, column)) for column in zip(*page, strict=True)]
        padded = (
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True) if width)
            for line in page
        )
        click.echo("\n".join(map(str.rstrip, padded)))


def _line(record: Record, by: By | None) -> list[str]:
    what = [record[key] or "" for key in NAMED_BY]
    if by:
        return [record[by][:16].replace("T", " "), *what, str(record["count"])]
    person = {} if record["id"] is None else {"id": record["id"]}
    details = " ".join(f"{key}={value}" for key, value in (person | record["details"]).items())
    return [record["time"][:19].replace("T", " "), *what, details, record["clip"] or ""]
