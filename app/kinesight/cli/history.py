"""`kinesight history`"""

import heapq
import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import click
import orjson

from kinesight.core.files import atomic_path, check_output
from kinesight.history import History
from kinesight.history.formats import (
    Total,
    event_records,
    events_csv,
    time_writer,
    total_records,
    total_rows,
    totals_csv,
)
from kinesight.history.periods import By, QueryError
from kinesight.history.reader import NAMED_BY, Filters, Row, matching
from kinesight.settings import SettingsError
from kinesight.settings.history import default_history
from kinesight.settings.load import load_cameras, load_settings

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
        rows: Iterator[Any] = (
            _totals(histories, by, filters) if by else _events(histories, last, filters)
        )
        first = list(islice(rows, 1))
    except QueryError as error:
        raise SettingsError(str(error)) from None
    if not first:
        _log.info("no events match")
    rows = chain(first, rows)
    if out is None:
        _print(_total_lines(rows) if by else _event_lines(rows))
        return
    if out.suffix.lower() == ".jsonl":
        records = total_records(rows, by) if by else event_records(rows)
        chunks = (orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
        _export(chunks, out, histories)
    else:
        _export(totals_csv(rows, by) if by else events_csv(rows), out, histories)


def _usual_file(config: Path | None) -> Path:
    """The history that the settings name, or else the service's."""
    installed = default_history()
    by_hand = Path(installed.name)  # `service run` keeps it in the working folder.
    try:
        if not (config or load_settings().history or by_hand.is_file()):
            config = _SERVICE_CONFIG if _SERVICE_CONFIG.exists() else None
        (path, *others) = _named_histories(config)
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


def _named_histories(config: Path | None) -> set[Path | None]:
    try:
        return {each.history for each in load_cameras(config).values()}
    except SettingsError as error:
        # The service runs on after a faulty edit, and its alerts must still be found.
        if config != _SERVICE_CONFIG or isinstance(error.__cause__, OSError):
            raise
        _log.warning("looking for the history in its usual place, because of: %s", error)
        return {None}


def _remark_on_unknown_names(histories: list[History], given: dict[str, Any]) -> None:
    """So that a mistyped name is not taken for a quiet day."""
    series = [each for history in histories for each in history.series()]
    for key in NAMED_BY:
        present = {getattr(each, key) for each in series} - {None}
        for name in given[key]:
            if not matching([name], present):
                known = ", ".join(sorted(present)) or "none"
                _log.warning("the history has no %s %r; it has %s", key, name, known)


def _events(histories: list[History], last: int | None, filters: Filters) -> Iterator[Row]:
    found = [
        reversed(history.latest_rows(last, **filters)) if last else history.rows(**filters)
        for history in histories
    ]
    rows = heapq.merge(*found, key=itemgetter(0))
    return iter(list(rows)[-last:] if last else rows)


def _totals(histories: list[History], by: By, filters: Filters) -> Iterator[Total]:
    found = [total_rows(history.totals(by, **filters), by) for history in histories]
    return iter(heapq.merge(*found, key=itemgetter(0)))


def _export(chunks: Iterable[bytes], out: Path, histories: list[History]) -> None:
    if str(out) == "-":
        sys.stdout.buffer.writelines(chunks)
        return
    check_output(out := out.expanduser(), [each.path for each in histories])
    with atomic_path(out) as partial, partial.open("wb") as file:
        file.writelines(chunks)


def _print(lines: Iterator[tuple[str, ...]]) -> None:
    """Aligned a page at a time, so that any number of lines takes little memory."""
    while page := list(islice(lines, 1000)):
        widths = [max(map(len, column)) for column in zip(*page, strict=True)]
        form = "  ".join(f"{{{number}:{width}}}" for number, width in enumerate(widths) if width)
        click.echo("\n".join(form.format(*line).rstrip() for line in page))


def _total_lines(rows: Iterable[Total]) -> Iterator[tuple[str, ...]]:
    for period, (camera, kind, place, event, _), count in rows:
        yield period[:16].replace("T", " "), camera, kind, place or "", event, str(count)


def _event_lines(rows: Iterable[Row]) -> Iterator[tuple[str, ...]]:
    time_of = time_writer()
    for key, (camera, kind, place, event, _), id_, details, clip, *_ in rows:
        values = ({} if id_ is None else {"id": id_}) | orjson.loads(details or "{}")
        words = " ".join([f"{name}={value}" for name, value in values.items()])
        when = time_of(key)[:19].replace("T", " ")
        yield when, camera, kind, place or "", event, words, clip or ""
