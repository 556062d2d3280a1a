"""`python -m tests.benchmarks [--write] [MODULE or MODULE:TABLE]...`"""

import argparse
import compileall
import importlib
from pathlib import Path

from tests.benchmarks.harness import TABLES, markdown, publish

parser = argparse.ArgumentParser(description="Measure Kinesight beside its peers.")
parser.add_argument("names", nargs="*", help="such as events, or events:event_decoding")
parser.add_argument("--write", action="store_true", help="put the tables into the docs")
arguments = parser.parse_args()

# As pip does on installing. Where Python may write no bytecode, each start would compile it anew.
for package in ("kinesight", "kinesight_drivers", "kinesight_models", "kinesight_tools"):
    compileall.compile_dir(importlib.import_module(package).__path__[0], quiet=1)

modules = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
for name in arguments.names or modules:
    short_name, _, wanted = name.partition(":")
    module = importlib.import_module(f"tests.benchmarks.bench_{short_name}")
    if wanted and wanted not in TABLES:
        parser.error(f"{short_name} has no table {wanted}")
    for title, (measure, slow) in list(TABLES.items()):
        if measure.__module__ == module.__name__ and (title == wanted if wanted else not slow):
            text = markdown(measure())
            print(f"\n{short_name}:{title}\n\n{text}", flush=True)
            if arguments.write:
                publish(title, text)
