"""The CPU, through LiteRT and XNNPACK."""

from collections.abc import Iterator

from kinesight_drivers.cores import usable_cores
from kinesight_drivers.finding import Finding
from kinesight_drivers.inference.network import Network
from kinesight_drivers.inference.runtime import ModelFile, Runtime, Sample
from kinesight_drivers.inference.runtimes import register_runtime


@register_runtime
class Cpu(Runtime):
    name = "cpu"
    title = "CPU"
    resizes = True
    thread_safe = True

    def load(self, file: ModelFile) -> Network:
        from kinesight_drivers.inference.cpu import CpuNetwork, OvertakingNetwork

        threads, copies = self.workload.threads, self.workload.copies
        model = file.rewrite or file.content
        network = CpuNetwork(model, threads=threads, copies=copies)
        return OvertakingNetwork(network, CpuNetwork(model)) if copies == 1 else network

    @classmethod
    def diagnose(cls, sample: Sample | None) -> Iterator[Finding]:
        """No model is tried, because every machine would have to download it."""
        yield Finding("ok", f"the networks may use {usable_cores()} of its cores")
