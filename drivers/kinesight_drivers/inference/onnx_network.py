"""Networks on the CPU, through ONNX Runtime."""

import os

from kinesight_drivers.inference.network import Picture, Tensor

_FATAL = 4


class OnnxNetwork:
    """Any number of threads may run it at once, each picture on `threads` cores."""

    def __init__(self, model: bytes, *, threads: int = 1) -> None:
        # Its builds report to Microsoft unless this is set before they are imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL  # Errors are raised as well as logged.
        # Idle workers would otherwise spin between frames, on cores that the tracker needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no other base class.
            raise RuntimeError(str(error)) from None
        self._input = self._session.get_inputs()[0].name

    def run(self, picture: Picture) -> list[Tensor]:
        try:
            outputs = self._session.run(None, {self._input: picture[None]})
        except Exception as error:
            raise RuntimeError(str(error)) from None
        return [Tensor(output[0]) for output in outputs]
