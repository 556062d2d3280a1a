"""CSV and text files, as programs, spreadsheets and people write them."""

import csv
import itertools
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from kinesight_drivers.events.columns import (
    ASK_COLUMNS,
    Column,
    Layout,
    layout_by_hint,
    layout_by_names,
    layout_by_values,
    unit_by_name,
    unit_by_remark,
)
from kinesight_drivers.events.file import Block, EventFile, Hints, find_size
from kinesight_drivers.events.layout import EventValueError
from kinesight_drivers.events.time_scale import TimeScale, TimeUnitError

_BLOCK_CHARACTERS = 1 << 19
_MAX_LINE_CHARACTERS = 4096
_MAX_PREAMBLE_LINES = 1000
_SEPARATORS = (";", "\t", "|", ",", None)
_BLANK = " \t,;|\xa0\x1a"
_NUMBER = re.compile(r"(?i)[-+\u2212]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|true|false|on|off")
_POLARITIES = {"true": "1", "false": "0", "on": "1", "off": "0"}
_SPELLINGS = {**_POLARITIES, "\u2212": "-", "\xa0": " ", "%": "#", "```": "#", ', "': ',"'}
_QUOTED_DECIMAL_COMMA = re.compile(r'"(?![1-9]\d{0,2},\d{3}")(-?\d+),(\d+)"')
"""Does not match `"1,234"`, where the comma could be a thousands separator."""
_SPREADSHEET_ROUNDED = re.compile(r"(?i)\d([.,]\d{1,5})?e\+1[1-9]")
_SPREADSHEET_ERROR = re.compile(r"(?i)#(n/a|value!|div/0!|ref!|name\?|num!|null!|#+(?=[,;\t]+\d))")
"""Spreadsheet errors replace a lost number, and must not be skipped as comments."""


class TextFile(EventFile):
    """The first row with four numbers is the first event; lines above it may name the columns."""

    format = "text"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        preamble, first = self._read_preamble()
        self._preamble_lines = len(preamble)
        self._separator = _separator(first or "")
        self.size = find_size("\n".join(preamble)) or _bare_size(preamble)
        if first is None:
            if not any(_names(line, each) for line in preamble[-1:] for each in _SEPARATORS):
                raise ValueError(
                    "has no row of four plain numbers (x, y, polarity and time, with no thousands "
                    f"separators), only lines such as {''.join(preamble[-1:])[:60]!r}"
                )
            self._width = 0
            return
        self._width = len(_cells(first, self._separator))
        layout = layout_by_hint(hints, self._width) or self._layout_by_header(preamble)
        # Further named columns may hold anything, so only the four are parsed.
        self._used = sorted(layout.places.values()) if layout and self._width > 4 else None
        self._layout = layout
        _, lines, sample, _ = next(self._tables())
        self._layout = layout = layout or layout_by_values(sample)
        times = self._columns(sample)["t"]
        rows = [_cells(line, self._separator) for line in filter(_is_row, lines[:100])]
        time_cells, x_cells = ([row[layout.places[role]] for row in rows] for role in "tx")
        if rows and all(map(_SPREADSHEET_ROUNDED.fullmatch, time_cells)):
            raise ValueError(
                f"its times, such as {time_cells[0]}, have lost their last digits, as in a "
                "spreadsheet: export them again as whole numbers"
            )
        unit = hints.time_unit or layout.unit or self._noted_unit(preamble, layout)
        self._scale = TimeScale(unit, times, _written_decimals(time_cells, x_cells, times))
        if self._scale.assumed:
            self.assumed["time_unit"] = self._scale.assumed
            try:
                self._scale.check_assumption(self._times(times))
            except TimeUnitError:
                next(self.blocks())  # A bad value is the surer fault, so it is named first.
                raise

    def _times(self, first: Column) -> Iterator[Column]:
        yield first
        for _, _, table, _ in itertools.islice(self._tables(), 1, None):
            yield self._columns(table)["t"]

    def _noted_unit(self, preamble: list[str], layout: Layout) -> str | None:
        """The time unit from a row of units under the header, or from a comment."""
        for line in reversed(preamble):
            cells = _cells(line.lstrip("#%"), self._separator)[layout.places["t"] :]
            is_row = len(cells) + layout.places["t"] == self._width
            if unit := (is_row and unit_by_name(cells[0])) or unit_by_remark(line):
                return unit
        return None

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", errors="replace")

    def _read_preamble(self) -> tuple[list[str], str | None]:
        preamble: list[str] = []
        with self._open() as file:
            while len(preamble) < _MAX_PREAMBLE_LINES and (
                line := file.readline(_MAX_LINE_CHARACTERS)
            ):
                if "\0" in line:
                    raise ValueError("is not UTF-8 text: save it as CSV UTF-8")
                if _separator(line) != "":
                    return preamble, line
                preamble.append(line.strip())
        while preamble and not preamble[-1].strip(_BLANK):
            preamble.pop()
        return preamble, None

    def _layout_by_header(self, preamble: list[str]) -> Layout | None:
        layout = None
        for number, line in enumerate(preamble, 1):
            cells = _cells(line, self._separator)
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if numbers >= 3:
                raise ValueError(f"line {number} is not a whole event: {line[:80]!r}")
            lower = [cell.lower() for cell in cells]
            is_header = len(cells) == self._width and "x" in lower and "y" in lower
            if is_header and not layout_by_names(cells):
                raise ValueError(f"line {number} does not name all four columns: {ASK_COLUMNS}")
            for separator in (self._separator, *_SEPARATORS):
                if names := _names(line, separator):
                    if len(names) < self._width or any(names[self._width :]):
                        raise ValueError(
                            f"line {number} names {len(names)} columns, but the first event has "
                            f"{self._width}: {ASK_COLUMNS}"
                        )
                    layout = layout_by_names(names)
                    break
        return layout

    def _tables(self) -> Iterator[tuple[int, list[str], Column, float]]:
        """Yield the number of a block's first line, its lines, their numbers and the progress."""
        number = self._preamble_lines + 1
        file_bytes = self.path.stat().st_size
        with self._open() as file:
            for _ in range(self._preamble_lines):
                file.readline(_MAX_LINE_CHARACTERS)
            characters = 0
            while text := file.read(_BLOCK_CHARACTERS) + file.readline(_MAX_LINE_CHARACTERS):
                characters += len(text)
                lines = self._plain(text).split("\n")
                if lines[-1] and file.read(1):
                    raise ValueError(f"line {number + len(lines) - 1} is too long to be an event")
                if _is_row(lines[-1]) and self._is_cut(lines):
                    self.damage = f"line {number + len(lines) - 1} is not whole"
                    lines.pop()
                yield number, lines, self._parse(lines, number), min(characters / file_bytes, 1)
                number += text.count("\n")

    def _plain(self, text: str) -> str:
        text = _SPREADSHEET_ERROR.sub("?", text).lower()
        for spelling, plain in _SPELLINGS.items():
            text = text.replace(spelling, plain)
        if self._separator != ",":
            return text.replace(",", ".")
        return _QUOTED_DECIMAL_COMMA.sub(r"\1.\2", text) if '"' in text else text

    def _is_cut(self, lines: list[str]) -> bool:
        """Whether a last line with no line end lacks a cell, or the last digits of its time."""
        rows = [_cells(line, self._separator) for line in filter(_is_row, lines[-3:])]
        last = rows[-1]
        if len(last) < self._width or last[-1] in ("-", "+"):
            return True
        return (
            len(rows) == 3 and all(row[-1].isdecimal() for row in rows) and self._lost_digits(rows)
        )

    def _lost_digits(self, rows: list[list[str]]) -> bool:
        if not self._layout or self._layout.places["t"] != self._width - 1:
            return False
        before, previous, last = (row[-1] for row in rows)
        return int(before) <= int(previous) and len(last) < len(previous)

    def _parse(self, lines: list[str], first_number: int) -> Column:
        rows = [row for line in lines if (row := line.rstrip(_BLANK)) and row[0] != "#"]
        try:
            return self._numbers(rows)
        except ValueError:
            pass
        # The slow path handles rare forms, such as indented comments, and finds the bad line.
        tables = [self._numbers([])]
        for number, line in enumerate(lines, first_number):
            try:
                tables.append(self._numbers([line.rstrip(_BLANK)] if _is_row(line) else []))
            except ValueError:
                raise ValueError(f"line {number} is not a whole event: {line[:80]!r}") from None
        return np.concatenate(tables)

    def _numbers(self, rows: list[str]) -> Column:
        width = 4 if self._used else self._width
        if not rows:
            return np.empty((0, width))
        table = np.loadtxt(
            rows, delimiter=self._separator, quotechar='"', usecols=self._used, ndmin=2
        )
        if table.shape[1] != width:
            raise ValueError("another number of columns")
        return table

    def _columns(self, table: Column) -> dict[str, Column]:
        assert self._layout
        return {
            role: table[:, self._used.index(place) if self._used else place]
            for role, place in self._layout.places.items()
        }

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        if not self._width:
            return
        for first_number, lines, table, progress in self._tables():
            try:
                events = self._scale.events(self._columns(table))
            except EventValueError as error:
                numbers = (n for n, line in enumerate(lines, first_number) if _is_row(line))
                number = next(itertools.islice(numbers, error.index, None))
                raise ValueError(f"line {number} has {error.problem}") from None
            yield Block(events, progress)


def _is_row(line: str) -> bool:
    return line.strip(_BLANK + '"')[:1] not in ("", "#")


def _cells(line: str, separator: str | None) -> list[str]:
    line = (
        _SPREADSHEET_ERROR.sub("?", line[:_MAX_LINE_CHARACTERS])
        .partition("#")[0]
        .rstrip(_BLANK + "\n")
    )
    cells = next(csv.reader([line], delimiter=separator), []) if separator else line.split()
    return [cell.strip().strip('"') for cell in cells]


def _separator(line: str) -> str | None:
    """What splits `line` into at least four numbers: None for spaces, and "" if nothing does."""
    for separator in _SEPARATORS:
        cells = _cells(line.partition("%")[0], separator)
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 4:
            return separator
    return ""


def _names(line: str, separator: str | None) -> list[str] | None:
    """The cells of `line`, if they name the four columns."""
    line = re.sub(r" +(?=[(\[])", "", line.lstrip("#%/ "))
    names = _cells(line, separator)
    return names if layout_by_names(names) else None


def _written_decimals(time_cells: list[str], x_cells: list[str], times: Column) -> int:
    """The number of decimals in the times; 0 if they are only padding, as in the x cells."""
    of_times, of_pixels = (max(map(_decimals, each), default=0) for each in (time_cells, x_cells))
    return 0 if of_times == of_pixels and (times == np.floor(times)).all() else of_times


def _decimals(number: str) -> int:
    match = re.fullmatch(r"[-+]?\d*[.,](\d+)", number)
    return len(match[1]) if match else 0


def _bare_size(preamble: list[str]) -> tuple[int, int] | None:
    """E2VID's files open with a line that holds only the width and the height."""
    match = re.fullmatch(r"(\d{1,9}) +(\d{1,9})", preamble[0]) if preamble else None
    return (int(match[1]), int(match[2])) if match else None
