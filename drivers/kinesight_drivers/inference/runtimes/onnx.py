"""The CPU, through ONNX Runtime."""

from importlib.util import find_spec

from kinesight_drivers.inference.network import Network
from kinesight_drivers.inference.runtime import ModelFile, Runtime
from kinesight_drivers.inference.runtimes import register_runtime


def missing_extra() -> str | None:
    if find_spec("onnxruntime") and find_spec("onnx"):
        return None
    return "ONNX models need the extra: pip install '.[onnx]' in Kinesight's folder"


@register_runtime
class Onnx(Runtime):
    name = "onnx"
    title = "ONNX Runtime"
    formats = ("onnx",)
    resizes = True
    thread_safe = True

    def probe(self) -> str | None:
        return missing_extra()

    def load(self, file: ModelFile) -> Network:
        from kinesight_drivers.inference.onnx_network import OnnxNetwork

        return OnnxNetwork(file.content, threads=self.workload.threads)
