"""Comparing stand-ins with picamera2, which is read and not imported: that needs libcamera."""

import ast
import importlib.metadata
import inspect

import pytest


def real_definition(file, name):
    try:
        path = importlib.metadata.distribution("picamera2").locate_file(f"picamera2/{file}.py")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs `pip install --no-deps picamera2`")
    (real,) = (n for n in ast.parse(path.read_text()).body if getattr(n, "name", 0) == name)
    return real


def check_signatures(fake, real, skip=()):
    methods = {node.name: node for node in real.body if isinstance(node, ast.FunctionDef)}
    for name, member in vars(fake).items():
        if isinstance(member, property):
            assert "property" in map(ast.unparse, methods[name].decorator_list)
        elif callable(member) and name not in skip:
            theirs = [argument.arg for argument in methods[name].args.args]
            ours = list(inspect.signature(member).parameters)
            assert ours == [each for each in theirs if each in ours]
            assert ours[:2] == theirs[: len(ours[:2])]
            assert len(ours) >= len(theirs) - len(methods[name].args.defaults)
