"""Compiling and steering the stand-in for libedgetpu."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        self.plug()

    def plug(self, *paths):
        """Exactly these devices are connected. Those named apex are on PCIe."""
        lines = "".join(f"{int(not path.startswith('apex'))} {path}\n" for path in paths)
        (self.folder / "next").write_text(lines)
        (self.folder / "next").replace(self.folder / "devices")

    def spoil(self, path, fault):
        (self.folder / f"{path}.{fault}").touch()

    def mend(self, path, fault):
        (self.folder / f"{path}.{fault}").unlink()

    def runs(self):
        """The device and the process of every run so far."""
        log = self.folder / "runs"
        lines = log.read_text().splitlines() if log.exists() else []
        return [(path, int(pid)) for path, pid in map(str.split, lines)]


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("the stand-in needs Linux and gcc")
    folder = tmp_path / "tpu"
    folder.mkdir()
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", source, "-o", folder / "libedgetpu.so.1"], check=True
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.setenv("STAND_IN", str(folder))
    return StandIn(folder)
