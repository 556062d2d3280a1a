"""Label files: tables of labelled time ranges in long recordings."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from kinesight.core.files import natural_order
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES, TEXT_SUFFIXES

MAX_LABEL_FILE_BYTES = 16 << 20
_RECORDING_SUFFIXES = EVENT_SUFFIXES - TEXT_SUFFIXES

_COLUMN_WORDS = {
    "start": {"start", "begin", "from", "onset"},
    "end": {"end", "stop", "to", "until", "offset"},
    "label": {"label", "class", "action", "gesture", "activity", "category"},
    "file": {"file", "filename", "recording", "path"},
}
_FILLER_WORDS = {"time", "name", "in", "t", "of"}
_MICROSECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1_000_000),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1000),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microseconds"), 1),
    **dict.fromkeys(("min", "minutes"), 60_000_000),
}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d\d?)?)\s*([^\W\d]*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class LabelledRange(NamedTuple):
    recording: Path
    start_us: int
    end_us: int
    on_own_clock: bool
    """Whether the times are the recording's own `t_us`. If not, they count from its start."""
    label: str
    where: str
    """The label file and line, for messages."""


class _Column(NamedTuple):
    place: int
    unit_us: int


_UNNAMED = {name: _Column(place, 1_000_000) for place, name in enumerate(("start", "end", "label"))}


def find_label_files(path: Path) -> list[Path]:
    """`path` if it is a label file, or those that go with a recording or lie in a folder."""
    if path.is_file() and path.suffix.lower() in TEXT_SUFFIXES:
        return [path]
    folder = path if path.is_dir() else path.parent
    files = sorted((each for each in folder.iterdir() if each.name[0] != "."), key=natural_order)
    tables = [each for each in files if each.suffix.lower() in TEXT_SUFFIXES]
    if path.is_dir():
        stems = {each.stem for each in files if each.suffix.lower() in _RECORDING_SUFFIXES}
        return [each for each in tables if _subject(each) in stems or not _subject(each)]
    if not (found := [each for each in tables if _subject(each) == path.stem]):
        raise ValueError(
            f"{path} has no labels: list its time ranges in {path.with_suffix('.csv')}, "
            "under the header start,end,label"
        )
    return found


def is_label_file(path: Path) -> bool:
    """Whether it has the columns of one."""
    try:
        _find_table(path)
    except ValueError:
        return False
    return True


def _subject(table: Path) -> str:
    """`walk` for `walk.csv` or `walk_labels.csv`, and nothing for `labels.csv`."""
    return re.sub(r"(^|[._\- ])labels?$", "", table.stem, flags=re.IGNORECASE)


def read_label_files(paths: list[Path]) -> dict[Path, list[LabelledRange]]:
    """Each recording's ranges, in order of time."""
    ranges = defaultdict(list)
    for path in paths:
        for each in _read_ranges(path):
            ranges[each.recording].append(each)
    for listed in ranges.values():
        listed.sort()
        for before, after in pairwise(listed):
            if after.start_us < before.end_us and after.on_own_clock == before.on_own_clock:
                raise ValueError(f"{after.where}: its range overlaps that of {before.where}")
    _check_spelling([each for listed in ranges.values() for each in listed])
    return dict(ranges)


def _check_spelling(ranges: list[LabelledRange]) -> None:
    """A spreadsheet puts capitals in by itself, which would silently split a class in two."""
    first: dict[str, LabelledRange] = {}
    for each in ranges:
        # `a` and `A` may well be two classes.
        key = each.label.casefold() if len(each.label) > 1 else each.label
        if (known := first.setdefault(key, each)).label != each.label:
            raise ValueError(
                f"{each.where}: {each.label!r} is {known.label!r} in {known.where}: "
                "spell each class one way"
            )


def _read_ranges(path: Path) -> Iterator[LabelledRange]:
    columns, width, rows = _find_table(path)
    own_recording = None if "file" in columns else _recording_of(path)
    if not rows:
        raise ValueError(f"{path} lists no time ranges")
    times = [each for _, cells in rows for k in ("start", "end") for each in _at(cells, columns[k])]
    marks = {
        mark for text in times if not _THOUSANDS.fullmatch(text) for mark in ".," if mark in text
    } or {"."}
    for line, cells in rows:
        where = f"{path}, line {line}"
        try:
            if any(cells[width:]):
                raise ValueError(
                    f"it has more than {width} cells: write decimals with a point, and put a "
                    "label that holds the separator in quotes"
                )
            text = {name: "".join(_at(cells, column)) for name, column in columns.items()}
            if missing := [name for name, cell in text.items() if not cell]:
                raise ValueError(f"it has no {missing[0]}")
            start_us, end_us = (
                _time_us(text[k], columns[k].unit_us, marks) for k in ("start", "end")
            )
            if end_us <= start_us:
                raise ValueError(f"the end, {text['end']}, is not after the start, {text['start']}")
            recording = own_recording or _named_recording(path, text["file"])
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None
        on_own_clock = columns["start"].unit_us == 1
        yield LabelledRange(recording, start_us, end_us, on_own_clock, text["label"], where)


def _at(cells: list[str], column: _Column) -> list[str]:
    """The column's cell, unless the row is too short to have it."""
    return cells[column.place : column.place + 1]


def _find_table(path: Path) -> tuple[dict[str, _Column], int, list[tuple[int, list[str]]]]:
    """The columns, the header's width, and the rows below it with their line numbers."""
    if path.stat().st_size > MAX_LABEL_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_LABEL_FILE_BYTES >> 20} MB: is it a label file?")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    tables = [_split(lines, delimiter, path) for delimiter in "\t;,| "]
    for rows in tables:
        for place, (line, cells) in enumerate(rows):
            if columns := _named_columns(cells, f"{path}, line {line}"):
                return columns, len(cells), [row for row in rows[place + 1 :] if row[1] != cells]
    for rows in tables:  # As Audacity saves labels.
        if rows and len(first := rows[0][1]) > 2 and all(map(_is_time, first[:2])):
            return _UNNAMED, len(_UNNAMED), rows
    raise ValueError(f"{path} is not a label file: it needs the columns start, end and label")


def _split(lines: list[str], delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold something, but for comments. NumPy writes a header as a comment."""
    bare = (line.removeprefix("# ") for line in lines)
    reader = csv.reader(bare, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
    return [
        (line, cells)
        for line, cells in rows
        if any(cells) and (not lines[line - 1].startswith("# ") or _named_columns(cells, str(path)))
    ]


def _named_columns(cells: list[str], where: str) -> dict[str, _Column] | None:
    """The columns, if this row is a header such as `Start (s)`, `endTime_usec`, `class`."""
    found = []
    for place, cell in enumerate(cells):
        words = set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()))
        unit_us = min((_MICROSECONDS_IN[w] for w in words & _MICROSECONDS_IN.keys()), default=0)
        words -= _FILLER_WORDS | _MICROSECONDS_IN.keys()
        for name, known in _COLUMN_WORDS.items():
            if words and words <= known:
                found.append((name, _Column(place, unit_us)))
    columns = dict(found)
    if not columns.keys() >= _UNNAMED.keys():
        return None
    if len(found) > len(columns):
        twice = next(name for name, column in found if columns[name] != column)
        raise ValueError(f"{where}: two columns could be the {twice}: rename one")
    unit_us = columns["start"].unit_us or columns["end"].unit_us or 1_000_000
    return {name: _Column(at, own_us or unit_us) for name, (at, own_us) in columns.items()}


def _is_time(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text) or _NUMBER.fullmatch(text.lower()))


def _time_us(text: str, unit_us: int, marks: set[str]) -> int:
    """`marks` are the decimal marks that the file's other times show it to use."""
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (Decimal(part.replace(",", ".")) for part in clock.groups("0"))
        return round((3600 * hours + 60 * minutes + seconds) * 1_000_000)
    number = _NUMBER.fullmatch(text.lower())
    if not number or (number[2] and number[2] not in _MICROSECONDS_IN):
        raise ValueError(f"{text!r} is not a time: write seconds as 75.5, or minutes as 1:15.5")
    unit_us = _MICROSECONDS_IN.get(number[2], unit_us)
    if _THOUSANDS.fullmatch(number[1]) and (unit_us < 1_000_000 or number[1][-4] not in marks):
        raise ValueError(
            f"{text!r} may have decimals or thousands: write 1500 with no mark, or 1.5 with one"
        )
    return round(Decimal(number[1].replace(",", ".")) * unit_us)


def _recording_of(table: Path) -> Path:
    """The recording with the table's name or, for `labels.csv`, the only one beside it."""
    subject = _subject(table)
    found = [
        each
        for each in sorted(table.parent.iterdir())
        if each.suffix.lower() in _RECORDING_SUFFIXES and each.name[0] != "."
        if each.stem == subject or not subject
    ]
    if len(found) != 1:
        problem = f"could label {found[0]} or {found[1]}" if found else "names no recording"
        raise ValueError(
            f"{table} {problem}: give it the name of one beside it, or add a column named file"
        )
    return found[0]


def _named_recording(table: Path, name: str) -> Path:
    path = table.parent / Path(name.replace("\\", "/")).expanduser()
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path
