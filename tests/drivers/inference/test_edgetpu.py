"""The real driver, runtime and child processes, over a stand-in for libedgetpu."""

import ctypes.util
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from kinesight_drivers.inference import tpu_process
from kinesight_drivers.inference.tpu_pool import EdgeTpus, TpuError, survey
from kinesight_tools import strip
from tests.media import wait_until
from tests.tools.tiny import noise, tiny_posenet

MODEL = strip(tiny_posenet(edgetpu=True))


def tpus():
    return closing(EdgeTpus(lambda: {"net": MODEL}))


def check_echo(devices, seed=0, patience_s=0):
    pixels = noise(seed=seed)
    outputs = devices.run("net", pixels, patience_s)
    assert [output.values.shape for output in outputs] == [(4, 5, 17), (4, 5, 34), (4, 5, 64)]
    for values, scale, zero_point in outputs:
        assert np.array_equal(values.ravel(), pixels.ravel()[: values.size])
        assert (scale, zero_point) == (pytest.approx(1 / 61), 117)


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(ctypes.util.find_library("edgetpu"), reason="libedgetpu is installed")
def test_without_the_library_nothing_keeps_running():
    with tpus() as devices:
        assert (devices.count, devices.has_library) == (0, False)
        with pytest.raises(TpuError, match=r"libedgetpu\.so\.1"):
            devices.run("net", noise())
        wait_until(lambda: "tpus" not in [thread.name for thread in threading.enumerate()])
    assert "libedgetpu.so.1" in survey(lambda: MODEL).problem


def test_a_device_plugged_in_later_is_taken(stand_in):
    with tpus() as devices:
        with pytest.raises(TpuError, match="no Edge TPU is connected"):
            devices.run("net", noise())
        stand_in.plug("stick")
        check_echo(devices, patience_s=60)


def test_several_devices_share_the_pictures_and_cover_for_each_other(stand_in):
    stand_in.plug("left", "apex0", "right")
    with tpus() as devices:
        assert devices.count == 3
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(lambda seed: check_echo(devices, seed), range(60)))
        assert {path for path, _ in stand_in.runs()[3:]} == {"left", "apex0", "right"}

        # Without the first stick, the second changes its name from usb:1 to usb:0.
        stand_in.plug("apex0", "right")
        for pid in {pid for path, pid in stand_in.runs() if path != "apex0"}:
            os.kill(pid, signal.SIGKILL)
        before = stand_in.runs()
        for seed in range(4):
            check_echo(devices, seed, patience_s=60)
        wait_until(lambda: {path for path, _ in set(stand_in.runs()) - set(before)} == {"right"})


@pytest.mark.parametrize(
    ("fault", "words"),
    [("abort", "transfer on tag 1 failed"), ("fail", "failed to invoke"), ("hang", "no answer")],
)
def test_a_failing_device_is_reported_and_returns(stand_in, monkeypatch, caplog, fault, words):
    stand_in.plug("stick")
    with tpus() as devices, caplog.at_level(logging.WARNING):
        check_echo(devices)
        ((_, pid),) = set(stand_in.runs())
        stand_in.spoil("stick", fault)
        monkeypatch.setattr(tpu_process, "RUN_TIMEOUT_S", 0.5 if fault == "hang" else 60)
        monkeypatch.setattr(tpu_process, "FIRST_TRIAL_TIMEOUT_S", 999)
        with pytest.raises(TpuError):
            devices.run("net", noise())
        wait_until(lambda: len(stand_in.runs()) > 3)  # The next child meets the fault too.
        wait_until(lambda: is_gone(stand_in.runs()[3][1]))
        monkeypatch.setattr(tpu_process, "RUN_TIMEOUT_S", 5)
        stand_in.mend("stick", fault)
        check_echo(devices, patience_s=60)
        assert is_gone(pid)
    assert words in caplog.text


def test_restarts_leak_nothing(stand_in):
    stand_in.plug("stick")
    me = psutil.Process()
    before = me.num_fds()
    with tpus() as devices:
        for _ in range(2):
            os.kill(stand_in.runs()[-1][1], signal.SIGKILL)
            check_echo(devices, patience_s=60)
        children = [each.pid for each in me.children() if "tpu_child" in " ".join(each.cmdline())]
        assert len(children) == 2
    wait_until(lambda: not any(map(psutil.pid_exists, children)) and me.num_fds() <= before)
    with pytest.raises(TpuError, match="closed"):
        devices.run("net", noise(), 60)


def test_a_survey_names_each_problem(stand_in):
    assert survey(lambda: MODEL).problem == "no Edge TPU is connected"
    stand_in.plug("good", "apex0", "old")
    stand_in.spoil("apex0", "refuse")
    stand_in.spoil("old", "segfault")
    found = survey(lambda: MODEL)
    assert (found.library_version, found.problem) == ("stand-in 16", None)
    assert found.runtime.startswith("ai_edge_litert 2")
    good, locked, old = found.devices
    assert [device.name for device in found.devices] == ["usb:0", "pci:0", "usb:1"]
    assert good.problem is None
    assert "plugdev" in locked.problem
    assert "another version of the runtime" in old.problem


def test_pycoral_is_preferred_and_its_namesake_ignored(stand_in, tmp_path, monkeypatch):
    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    stand_in.plug("stick")
    monkeypatch.syspath_prepend(tmp_path)
    write("pycoral/__init__.py", "__version__ = '2.0.0'")
    write("tflite_runtime/__init__.py", "__version__ = '2.17.1'")
    write("tflite_runtime/interpreter.py", "from ai_edge_litert.interpreter import *")
    found = survey(lambda: MODEL)
    assert (found.runtime, found.devices[0].problem) == ("tflite_runtime 2.17.1", None)
    write(
        "pycoral/utils/edgetpu.py",
        "from tflite_runtime.interpreter import load_delegate\n"
        "def load_edgetpu_delegate(options): return load_delegate('libedgetpu.so.1', options)",
    )
    found = survey(lambda: MODEL)
    assert (found.runtime, found.devices[0].problem) == ("pycoral 2.0.0", None)


def test_killing_the_parent_leaves_no_child_and_no_shared_memory(stand_in):
    stand_in.plug("good", "stuck")
    stand_in.spoil("stuck", "hang")
    (stand_in.folder / "model").write_bytes(MODEL)
    script = (
        "import pathlib; from kinesight_drivers.inference.tpu_pool import EdgeTpus\n"
        "from kinesight_drivers.inference import tpu_process as p; p.FIRST_TRIAL_TIMEOUT_S = 999\n"
        "EdgeTpus(lambda: {'net': pathlib.Path('model').read_bytes()})"
    )
    parent = psutil.Popen(
        [sys.executable, "-c", script], cwd=stand_in.folder, stdin=subprocess.PIPE
    )
    try:
        wait_until(lambda: len(stand_in.runs()) == 2)
        wait_until(lambda: "memfd:" in Path(f"/proc/{parent.pid}/maps").read_text())
        children = parent.children()
        assert len(children) == 3
        for process in (parent, *children):
            assert "/dev/shm" not in Path(f"/proc/{process.pid}/maps").read_text()
    finally:
        parent.kill()
        parent.communicate()
    wait_until(lambda: all(is_gone(child.pid) for child in children))
