"""Coral's Edge TPUs, on USB or PCIe."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kinesight_drivers.finding import Finding
from kinesight_drivers.inference.network import Network, Picture, Tensor
from kinesight_drivers.inference.runtime import ModelFile, Runtime, Sample, Workload
from kinesight_drivers.inference.runtimes import register_runtime
from kinesight_drivers.inference.tpu_pool import EdgeTpus, survey

ROOT = Path("/")

# How long a picture waits for a device when nothing can stand in. A stick resets in about 3 s.
_PATIENCE_S = 10.0
_CORAL_USB = {(0x1A6E, 0x089A), (0x18D1, 0x9302)}
_CORAL_PCI = {(0x1AC1, 0x089A)}
_MATCH_LIBEDGETPU = "install a libedgetpu and a runtime that match: docs/pi.md lists the pairs"


class _TpuNetwork(NamedTuple):
    tpus: EdgeTpus
    key: str
    patience_s: float

    def run(self, picture: Picture) -> list[Tensor]:
        return self.tpus.run(self.key, picture, self.patience_s)


@register_runtime
class EdgeTpu(Runtime):
    name = "edgetpu"
    title = "Edge TPU"
    formats = ("edgetpu",)
    accelerator = True
    thread_safe = True

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        # Each device loads every file when it appears, and counts as working once they have run.
        self._tpus = EdgeTpus(
            lambda: {str(index): file.content for index, file in enumerate(workload.files())}
        )
        self.installed = self._tpus.has_library
        # With one more thread than devices, none of them waits while a picture is resized.
        self.concurrency = self._tpus.count + workload.throughput

    def probe(self) -> str | None:
        return None if self._tpus.count else self._tpus.problem

    def load(self, file: ModelFile) -> Network:
        key = str(self.workload.files().index(file))
        return _TpuNetwork(self._tpus, key, 0 if self.workload.has_fallback else _PATIENCE_S)

    def close(self) -> None:
        self._tpus.close()

    @classmethod
    def diagnose(cls, sample: Sample | None) -> Iterator[Finding]:
        assert sample is not None
        sticks = _attached("usb", "idVendor", "idProduct", _CORAL_USB)
        cards = _attached("pci", "vendor", "device", _CORAL_PCI)
        if cards and not any((ROOT / "dev").glob("apex_*")):
            fix = "install the gasket-dkms driver"
            yield Finding("FAIL", "a PCIe Coral has no /dev/apex_0", fix)
        unfit = list(_check_pcie_host()) if cards else []
        yield from unfit
        found = survey(lambda: sample()[0].content)
        if found.problem and (sticks or cards):
            yield Finding("FAIL", f"a Coral is attached, but {found.problem}", _MATCH_LIBEDGETPU)
        elif found.problem:
            yield Finding("none", "none attached")
        for device in found.devices:
            name = f"{device.name}, with {found.runtime} and libedgetpu {found.library_version}"
            if device.problem is None:
                yield Finding("ok", f"{name}, ran the model")
            elif unfit and device.name.startswith("pci"):
                yield Finding("FAIL", f"{device.name}: {device.problem}", unfit[0].fix)
            elif "cannot be opened" in device.problem:
                fix = "stop the service; or sudo adduser $USER plugdev (or apex), and log in again"
                yield Finding("FAIL", f"{device.name}: {device.problem}", fix)
            else:
                yield Finding("FAIL", f"{name}: {device.problem}", _MATCH_LIBEDGETPU)


def _check_pcie_host() -> Iterator[Finding]:
    """Two defaults of the Pi 5, under either of which the gasket driver loads and does not work."""
    where = "to /boot/firmware/config.txt, and reboot"
    if mmap.PAGESIZE != 4096:
        problem = f"a PCIe Coral needs 4 KB pages, and this kernel has {mmap.PAGESIZE // 1024} KB"
        yield Finding("FAIL", problem, f"add kernel=kernel8.img {where}")
    # The overlay makes the connector's controller the target of its own interrupts.
    for parent in (ROOT / "proc/device-tree/axi").glob("pcie@*110000/msi-parent"):
        itself = parent.with_name("phandle")
        if not itself.exists() or parent.read_bytes() != itself.read_bytes():
            fix = f"add dtoverlay=pineboards-hat-ai {where}"
            yield Finding("FAIL", "a PCIe Coral gets no interrupts on this Pi 5", fix)


def _attached(bus: str, vendor: str, product: str, known: set[tuple[int, int]]) -> int:
    """How many devices the kernel lists. It sees them even when their library is missing."""
    folders = (path.parent for path in (ROOT / "sys/bus" / bus).glob(f"devices/*/{vendor}"))
    return sum(
        tuple(int((folder / name).read_text(), 16) for name in (vendor, product)) in known
        for folder in folders
    )
