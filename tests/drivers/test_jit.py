import os
import subprocess
import sys

import pytest

CALLEE = "from kinesight_drivers.jit import kernel\n@kernel\ndef number():\n    return {}\n"
CALLER = """
from kinesight_drivers.jit import kernel
from kinesight_trial.callee import number
@kernel
def twice():
    return 2 * number()
"""
SCRIPT = """
from kinesight_drivers.jit import has_compiled
from kinesight_trial.caller import twice
print(twice(), has_compiled())
"""
SUMMING = """
import sys, numba, numpy as np
from kinesight_drivers.jit import has_compiled, kernel
@kernel
def total(count):
    return np.ones(count).sum()
print(total(3), has_compiled(), "scipy.linalg" in sys.modules, "numba.np.polynomial" in sys.modules)
print(numba.njit(lambda x: x + 1)(1))
"""


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "kinesight_trial"
    package.mkdir()
    (package / "caller.py").write_text(CALLER)

    def run(number, **environment):
        (package / "callee.py").write_text(CALLEE.format(number))
        command, env = [sys.executable, "-B", "-c", SCRIPT], {**os.environ, **environment}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)

    return run


def test_a_cached_kernel_follows_changes_to_those_that_it_calls(run):
    assert [run(number).stdout.split() for number in (1, 4, 4)] == [
        [b"2", b"True"],
        [b"8", b"True"],
        [b"8", b"False"],
    ]


def test_kernels_run_where_no_cache_can_be_written(run):
    done = run(3, XDG_CACHE_HOME="/dev/null/x", NUMBA_CACHE_LOCATOR_CLASSES="UserWideCacheLocator")
    assert done.stdout.split() == [b"6", b"True"]
    assert done.stderr.count(b"set NUMBA_CACHE_DIR") == 1


def test_a_cached_kernel_loads_without_the_compiler_which_still_works_afterwards(tmp_path):
    (tmp_path / "summing.py").write_text(SUMMING)
    command = [sys.executable, "-B", "summing.py"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True)
    assert again.stdout.splitlines() == ["3.0 False False False", "2"]
