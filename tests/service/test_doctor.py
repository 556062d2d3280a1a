import os
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from kinesight.cli.doctor import command
from kinesight.service import doctor
from kinesight.service.install import UNIT
from kinesight_drivers.inference.runtimes import edgetpu
from kinesight_drivers.inference.tpu_pool import Device, Survey
from tests.fakes.video4linux import Node

pytest_plugins = ["tests.fakes.fixtures"]


class Machine:
    """A folder that stands for `/`, with the only programs on the path."""

    def __init__(self, root):
        self.root = root
        self.tpus = Survey(problem="libedgetpu cannot be used: no such file")

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def program(self, name, says):
        self.write(f"bin/{name}", f"#!/bin/sh\necho {says}")
        (self.root / "bin" / name).chmod(0o755)

    def findings(self, wanted):
        found = list(doctor.examine())
        assert all(finding.fix for _, finding in found if finding.verdict == "FAIL")
        return [" | ".join(filter(None, finding)) for topic, finding in found if topic == wanted]


@pytest.fixture
def machine(tmp_path, monkeypatch, kernel):
    machine = Machine(tmp_path / "root")
    monkeypatch.setattr(doctor, "ROOT", machine.root)
    monkeypatch.setenv("PATH", str(machine.root / "bin"))
    monkeypatch.setattr(edgetpu, "ROOT", machine.root)
    monkeypatch.setattr(edgetpu, "survey", lambda _model: machine.tpus)
    return machine


def test_a_plain_computer_passes_and_a_pi_without_picamera2_does_not(machine):
    done = CliRunner().invoke(command)
    assert done.exit_code == 0, done.output
    assert "numba" in done.output
    machine.write("proc/device-tree/model", "Raspberry Pi 5 Model B Rev 1.0\0")
    done = CliRunner().invoke(command)
    assert done.exit_code == 1
    assert "Raspberry Pi 5 Model B Rev 1.0, " in done.output
    assert "-> sudo apt install python3-picamera2" in done.output


def test_cameras_are_listed_by_the_names_that_open_them(board, machine, kernel):
    kernel.plug("video8", Node({}, "C270"))
    kernel.plug("v4l-subdev5", Node({}, "genx320 11-003c"))
    assert machine.findings("Pi camera") == ["ok | picamera:0 is imx708"]
    assert machine.findings("USB camera") == ["ok | /dev/video8 is C270"]
    assert machine.findings("event camera") == [
        "FAIL | genx320:0 is not set up | run Prophesee's rp5_setup_v4l.sh"
    ]
    kernel.plug_genx320()
    assert machine.findings("event camera") == ["ok | genx320:0 streams from /dev/video28"]


def test_the_numpy_trap(machine, monkeypatch):
    machine.write("site/picamera2.py", "raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(machine.root / "site")
    monkeypatch.delitem(sys.modules, "picamera2")
    (finding,) = machine.findings("Pi camera")
    assert finding.startswith("FAIL")
    assert "pip install 'numpy<2'" in finding


def test_a_broken_library_hides_no_other_check(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert machine.findings("libraries")[0].startswith("FAIL | av:")
    assert machine.findings("service") == ["none | not installed"]


def test_closed_devices_name_their_group(machine, monkeypatch):
    for name in ("video0", "media0", "dma_heap/system"):
        machine.write(f"dev/{name}")
    monkeypatch.setattr(os, "access", lambda path, _mode: "/dev/" not in str(path))
    monkeypatch.setattr(type(machine.root), "group", lambda _path: "video")
    (finding,) = machine.findings("permissions")
    assert "3 devices" in finding
    assert "adduser $USER video" in finding


def test_each_state_of_an_edge_tpu(machine):
    assert machine.findings("Edge TPU")[0].startswith("none")
    machine.write("sys/bus/usb/devices/2-1/idVendor", "1a6e\n")
    machine.write("sys/bus/usb/devices/2-1/idProduct", "089a\n")
    assert "is attached, but libedgetpu" in machine.findings("Edge TPU")[0]
    machine.write("sys/bus/pci/devices/0/vendor", "0x1ac1\n")
    machine.write("sys/bus/pci/devices/0/device", "0x089a\n")
    problems = [None, "it cannot be opened: ...", "its process ended with signal 11"]
    machine.tpus = Survey("litert 2", "16", [Device("usb:0", "/sys", each) for each in problems])
    driver, working, closed, crashing = machine.findings("Edge TPU")
    assert "gasket" in driver
    assert working.startswith("ok")
    assert "adduser $USER plugdev" in closed
    assert "runtime that match" in crashing


def test_a_pcie_coral_on_a_pi_5_needs_small_pages_and_an_overlay(machine, monkeypatch):
    machine.write("sys/bus/pci/devices/0/vendor", "0x1ac1\n")
    machine.write("sys/bus/pci/devices/0/device", "0x089a\n")
    machine.write("dev/apex_0", "")
    controller = "proc/device-tree/axi/pcie@1000110000"
    machine.write(f"{controller}/phandle", "\0\0\0a")
    machine.write(f"{controller}/msi-parent", "\0\0\0b")
    machine.tpus = Survey("litert 2", "16", [Device("pci:0", "/dev", "it cannot be opened: ...")])
    monkeypatch.setattr(edgetpu, "mmap", SimpleNamespace(PAGESIZE=16_384))
    pages, interrupts, device = machine.findings("Edge TPU")
    assert "kernel=kernel8.img" in pages and "kernel=kernel8.img" in device
    assert "dtoverlay=pineboards-hat-ai" in interrupts
    monkeypatch.setattr(edgetpu, "mmap", SimpleNamespace(PAGESIZE=4096))
    machine.write(f"{controller}/msi-parent", "\0\0\0a")
    (device,) = machine.findings("Edge TPU")
    assert "adduser" in device


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("0x0", ["not throttled"]),
        ("0x50005", ["power supply"]),
        ("0x20000", ["fan"]),
        ("0xd0000", ["power supply", "fan"]),
        ("nonsense", ["does not report"]),
    ],
)
def test_throttling(machine, flags, words):
    machine.program("vcgencmd", f"throttled={flags}")
    assert all(word in text for word, text in zip(words, machine.findings("power"), strict=True))


def test_a_failed_service_points_to_its_log(machine):
    machine.write(UNIT)
    machine.program("systemctl", "failed")
    assert "journalctl" in machine.findings("service")[0]
