"""Side-by-side timing, and the tables that the docs show.

A benchmark is a module here with functions marked `@table`. Each returns rows (dicts with the same
keys) and fills the block between `<!-- table: NAME -->` and `<!-- end -->` in the docs.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from tests.media import KINESIGHT
from tests.reference import MIRROR

os.environ["KINESIGHT_MIRROR"] = str(MIRROR)

DOCS = Path(__file__).resolve().parents[2] / "docs"
TABLES = {}
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def table(function=None, *, slow=False):
    """Register a table under the function's name. Slow ones run only when named."""
    if function is None:
        return lambda function: table(function, slow=slow)
    TABLES[function.__name__] = (function, slow)
    return function


def side_by_side(*calls, seconds=1.0, rounds=5, clock=time.perf_counter):
    """Best seconds per call of each function. They take turns, so they share any disturbance."""
    for call in calls:
        call()
    best = [float("inf")] * len(calls)
    deadline = time.perf_counter() + seconds
    done = 0
    while done < rounds or time.perf_counter() < deadline:
        for index, call in enumerate(calls):
            start = clock()
            call()
            best[index] = min(best[index], clock() - start)
        done += 1
    return best


def whole_command(*arguments):
    """Wall seconds and peak megabytes of one `kinesight` command."""
    # A child's peak starts at its parent's size, so a small process stands between.
    command = [sys.executable, "-S", "-c", _MEASURE, KINESIGHT, *map(str, arguments)]
    seconds, peak_kb = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return float(seconds), round(int(peak_kb) / 1024)


def markdown(rows):
    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return "" if value is None else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def publish(name, text):
    block = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in DOCS.rglob("*.md"):
        updated, count = block.subn(lambda m: f"{m[1]}{text}\n{m[2]}", page.read_text())
        if count:
            page.write_text(updated)
            return
    raise LookupError(f"no page under docs/ has a place for the table {name}")
