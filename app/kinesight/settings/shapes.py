"""Tables of named shapes, as people type them: polygons and lines."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import combinations, count
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BeforeValidator

MAX_SHAPES = 64
MAX_CORNERS = 256
MAX_NAME_LENGTH = 64
MAX_FRACTION = 2
"""A shape with no larger number is in fractions of the picture, which it may overhang."""

Point: TypeAlias = tuple[float, float]
Corners: TypeAlias = tuple[Point, ...]


class Shapes:
    """Marks a field, through `Annotated`, as a table of named shapes."""


def in_fractions(corners: Corners) -> bool:
    return all(abs(n) <= MAX_FRACTION for corner in corners for n in corner)


def as_text(corners: Corners) -> str:
    return " ".join(f"{x:.10g},{y:.10g}" for x, y in corners)


def renames(before: Mapping[str, Corners], after: Mapping[str, Corners]) -> dict[str, str]:
    """The new name of each shape that went while one with the same corners came."""
    added = {name: corners for name, corners in after.items() if name not in before}
    renamed = {}
    for old in (name for name in before if name not in after):
        if new := next((name for name in added if added[name] == before[old]), None):
            renamed[old] = new
            del added[new]
    return renamed


def is_tangled(corners: Corners) -> bool:
    """Whether two edges of a polygon cross."""
    edges = zip(corners, (*corners[1:], corners[0]), strict=True)
    return any(
        _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0
        for (a, b), (c, d) in combinations(edges, 2)
    )


def _in_order(corners: Corners) -> Corners:
    """Untangle the corners of a convex shape. Others can be joined in several ways, so stay."""
    distinct = list(dict.fromkeys(corners))
    x, y = (sum(each) / len(distinct) for each in zip(*distinct, strict=True))
    ring = sorted(distinct, key=lambda corner: math.atan2(corner[1] - y, corner[0] - x))
    is_convex = all(_turn(ring[n - 2], ring[n - 1], ring[n]) > -1e-9 for n in range(len(ring)))
    is_shorter = _perimeter(ring) < _perimeter(corners) - 1e-9  # Spares most the slow test.
    return tuple(ring) if is_convex and is_shorter and is_tangled(corners) else corners


def _perimeter(corners: Sequence[Point]) -> float:
    return sum(map(math.dist, corners, (*corners[1:], corners[0])))


def _turn(a: Point, b: Point, c: Point) -> float:
    """Twice the signed area of a triangle."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _paired(corners: Any) -> Any:
    """Accept `x,y x,y ...` as text, and a flat list of numbers, beside a list of pairs."""
    if isinstance(corners, str):
        corners = re.findall(r"[^\s,;()\[\]]+", corners)
    if isinstance(corners, list | tuple) and all(isinstance(n, str | int | float) for n in corners):
        if len(corners) % 2:
            raise ValueError("corners are pairs of x and y, but the count of numbers is odd")
        return list(zip(corners[::2], corners[1::2], strict=True))
    return corners


def _check_reach(corners: Corners) -> Corners:
    if any(abs(n) > 1e6 for corner in corners for n in corner):
        raise ValueError("a corner lies over a million pixels away")
    return corners


def _check_polygon(corners: Corners) -> Corners:
    if not 3 <= len(corners) <= MAX_CORNERS:
        raise ValueError(f"a polygon has 3 to {MAX_CORNERS} corners, not {len(corners)}")
    x0, y0 = first = corners[0]
    farthest = max(corners, key=lambda corner: abs(corner[0] - x0) + abs(corner[1] - y0))
    if all(abs(_turn(first, farthest, corner)) < 1e-12 for corner in corners):
        raise ValueError("the corners lie on one line, so nobody could be inside")
    return corners


def _check_line(ends: Corners) -> Corners:
    if len(ends) != 2:
        raise ValueError(f"a line has 2 ends, not {len(ends)}")
    if ends[0] == ends[1]:
        raise ValueError("both ends are in one place, so nobody could cross")
    return ends


def _check_name(name: str) -> None:
    # `str.isprintable` would refuse joined and recent emoji, and every space but the plain one.
    kinds = {unicodedata.category(character) for character in name}
    invisible = kinds <= {"Zs", "Cf"}
    if invisible or kinds & {"Cc", "Cs", "Zl", "Zp"} or len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters")


def _table_rules(noun: str, form: str) -> tuple[BeforeValidator, AfterValidator]:
    def read(table: Any) -> Any:
        """Accept `name=x,y x,y ...`, once or in a list, beside a table."""
        entries = [table] if isinstance(table, str) else table
        if not (isinstance(entries, list | tuple) and all(isinstance(e, str) for e in entries)):
            return table
        named = {}
        for entry in entries:
            name, equals, corners = entry.rpartition("=")
            if not equals:
                raise ValueError(f"write each {noun} as NAME={form}")
            if name.strip() in named:
                raise ValueError(f"two {noun}s are named {name.strip()!r}")
            named[name.strip()] = corners
        return named

    def check(table: dict[str, Corners]) -> dict[str, Corners]:
        if len(table) > MAX_SHAPES:
            raise ValueError(f"there may be {MAX_SHAPES} {noun}s, not {len(table)}")
        for name in table:
            _check_name(name)
        return table

    return BeforeValidator(read), AfterValidator(check)


def _numbered(table: Any) -> Any:
    """Call the polygons that have no name `area 1`, `area 2` and so on."""
    if not isinstance(table, str | list | tuple):
        return table
    entries = [table] if isinstance(table, str) or _is_polygon(table) else table
    texts = [entry if isinstance(entry, str) else str(entry) for entry in entries]
    taken = {text.rpartition("=")[0].strip() for text in texts}
    names = (name for number in count(1) if (name := f"area {number}") not in taken)
    return [text if "=" in text else f"{next(names)}={text}" for text in texts]


def _is_polygon(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list holds one polygon's numbers or corners, rather than several polygons."""
    return any(
        isinstance(item, int | float) or (isinstance(item, list | tuple) and len(item) == 2)
        for item in items
    )


_Shape: TypeAlias = Annotated[Corners, BeforeValidator(_paired), AfterValidator(_check_reach)]
Polygon: TypeAlias = Annotated[_Shape, AfterValidator(_check_polygon), AfterValidator(_in_order)]
Line: TypeAlias = Annotated[_Shape, AfterValidator(_check_line)]

Zones: TypeAlias = Annotated[dict[str, Polygon], *_table_rules("zone", "x,y x,y x,y"), Shapes]
Lines: TypeAlias = Annotated[dict[str, Line], *_table_rules("line", "x,y x,y"), Shapes]
Areas: TypeAlias = Annotated[
    dict[str, Polygon], *_table_rules("area", "x,y x,y x,y"), BeforeValidator(_numbered), Shapes
]
