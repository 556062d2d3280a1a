"""A model as JSON and back, through FlatBuffers' compiler, for edits by hand."""

import base64
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from kinesight_tools.graph import Graph, refusing_damage
from kinesight_tools.loading import checked


@refusing_damage()
def to_json(model: bytes, schema: Path) -> str:
    """The JSON that `flatc` writes for TensorFlow's `schema.fbs`, with every float exact.

    Files that are attached to the model go under one more key, `attachments`, in Base64.
    """
    graph = Graph(model)
    flags = ("--json", "--strict-json", "--defaults-json", "--raw-binary")
    document = json.loads(_flatc(schema, graph.to_bytes(), "model.tflite", *flags))
    document = _with_exact_floats(document, graph.model)
    if graph.attachments:
        files = graph.attachments.items()
        document["attachments"] = {name: base64.b64encode(data).decode() for name, data in files}
    return _dump(document) + "\n"


@refusing_damage()
def from_json(text: str, schema: Path) -> bytes:
    files = {}
    if '"attachments"' in text:
        document = json.loads(text)
        files = document.pop("attachments", {})
        text = _dump(document)
    graph = Graph(_flatc(schema, text.encode(), "model.json", "--binary"))
    graph.attachments = {name: base64.b64decode(data) for name, data in files.items()}
    return checked(graph)  # flatc checks the types of fields, but not that they make a graph.


def _flatc(schema: Path, content: bytes, name: str, *flags: str) -> bytes:
    program = shutil.which("flatc")
    if program is None:
        raise OSError("flatc is not installed: sudo apt install flatbuffers-compiler")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Debian's flatc predates attributes on the members of enums, which change no byte.
        text = re.sub(rb"\(deprecated\)(?=\s*,)", b"", schema.read_bytes())
        (folder / "schema.fbs").write_bytes(text)
        (folder / name).write_bytes(content)
        files = [name] if name.endswith(".json") else ["--", name]
        done = subprocess.run(
            [program, *flags, "--no-warnings", "-o", "out", "schema.fbs", *files],
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        written = list(folder.glob("out/*"))
        if done.returncode or not written:
            lines = (done.stdout + done.stderr).replace(f"{scratch}/", "").splitlines()
            cause = next((line for line in lines if re.search(r"error: \S", line)), "no result")
            raise ValueError(f"flatc refused it: {cause.strip()}")
        return written[0].read_bytes()


def _with_exact_floats(printed: Any, exact: Any) -> Any:
    """flatc prints six decimals, which alters scales. Take the floats from the parsed model."""
    if exact is None:  # A field that this LiteRT does not know yet.
        return printed
    if isinstance(printed, dict):
        return {
            key: _with_exact_floats(value, getattr(exact, _camel_case(key), None))
            for key, value in printed.items()
        }
    if isinstance(printed, list) and printed and isinstance(printed[0], dict | float):
        return [_with_exact_floats(*pair) for pair in zip(printed, exact, strict=True)]
    # The shortest decimal that reads back as the same float32.
    return float(str(np.float32(exact))) if isinstance(printed, float) else printed


def _camel_case(key: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), key)


def _dump(value: Any, indent: str = "") -> str:
    """Indented JSON with each array of numbers on one line, so weights do not bury the rest."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        fields = (f"{inner}{json.dumps(key)}: {_dump(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _dump(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)
