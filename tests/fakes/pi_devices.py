"""Stand-ins for `picamera2.devices`, which return real networks' outputs in the vendor's layout.

tests/drivers/test_pi_devices.py checks their signatures against the real package.
"""

import sys
from concurrent.futures import Future
from pathlib import Path

import numpy as np

HEF = b"\x01HEF"


class Hat:
    """A Hailo on the PCIe bus of a machine whose `/` is `root`. `network` computes its outputs."""

    def __init__(self, monkeypatch, root, network, size=(640, 640)):
        self.network, self.size, self.chip = network, size, "HAILO8L"
        self.fault, self.loaded, self.open_count, self.runs = None, [], 0, 0
        self.node, self.models = root / "dev/hailo0", root / "usr/share/hailo-models"
        self.node.parent.mkdir(parents=True)
        self.node.touch()
        self.models.mkdir(parents=True)
        for name in ("h8l_pi", "h10"):
            (self.models / f"yolov8s_pose_{name}.hef").write_bytes(HEF + name.encode())
        monkeypatch.setattr("kinesight_drivers.inference.runtimes.hailo.ROOT", root)
        monkeypatch.setattr(Hailo, "hat", self)
        monkeypatch.setitem(sys.modules, "picamera2.devices", sys.modules[__name__])


def hailo_architecture():
    print("Error identifying Hailo device, which the real one prints")
    return Hailo.hat.chip


class Hailo:
    hat = None

    def __init__(self, hef_path):
        self.hat = Hailo.hat
        if self.hat.fault == "busy":
            raise Exception("HAILO_OUT_OF_PHYSICAL_DEVICES")
        self.hat.loaded.append(Path(hef_path).read_bytes().removeprefix(HEF).decode())
        self.hat.open_count += 1

    def get_input_shape(self):
        return (*self.hat.size[::-1], 3)

    def run_async(self, input_data):
        assert (input_data.shape, input_data.dtype) == (self.get_input_shape(), np.uint8)
        assert input_data.flags.c_contiguous
        future = Future()
        if self.hat.fault == "error":
            future.set_exception(Exception("HAILO_STREAM_ABORT"))
        elif self.hat.fault != "hang":
            self.hat.runs += 1
            # The device has applied the sigmoid to the people's scores, but not the keypoints'.
            outputs = [
                1 / (1 + np.exp(-values)) if values.shape[2] == 1 else values
                for values in self.hat.network(input_data)
            ]
            order = np.random.default_rng(0).permutation(len(outputs))
            future.set_result({f"yolov8s_pose/conv{index}": outputs[index] for index in order})
        return future

    def close(self):
        self.hat.open_count -= 1


class AiCamera:
    """Makes the board's second camera an IMX500. `outputs` are `[23, 31, channels]` floats."""

    def __init__(self, monkeypatch, board, network_file, outputs):
        self.sends = lambda index: outputs
        self.board, self.frames, self.network_file = board, 0, None
        board.attached.append({"Id": "/base/soc/i2c0mux/imx500@1a", "Num": 1, "Model": "imx500"})
        board.more_metadata = self._metadata
        network_file.write_bytes(b"9464")
        monkeypatch.setattr("kinesight_drivers.frames.imx500.NETWORK", network_file)
        monkeypatch.setattr(IMX500, "camera", self)
        monkeypatch.setitem(sys.modules, "picamera2.devices", sys.modules[__name__])

    def _metadata(self, camera_config):
        """The stream shows the middle of the sensor, in its own shape."""
        width, height = camera_config["main"]["size"]
        rows = min(3040, 4056 * height // width)
        metadata = {"ScalerCrop": (0, (3040 - rows) // 2, 4056, rows)}
        outputs, self.frames = self.sends(self.frames), self.frames + 1
        if outputs and self.network_file:
            planes = [values.transpose(2, 1, 0).ravel() for values in outputs]
            metadata["CnnOutputTensor"] = tuple(np.concatenate(planes).tolist())
        return metadata


class IMX500:
    camera = None

    def __init__(self, network_file, camera_id=""):
        assert not any(each.is_open for each in self.camera.board.cameras), "named too late"
        print("IMX500 firmware update progress bar is not available")
        self._number = next(c["Num"] for c in self.camera.board.attached if c["Id"] == camera_id)
        self.camera.network_file = network_file

    @property
    def camera_num(self):
        return self._number

    def get_outputs(self, metadata):
        if not metadata.get("CnnOutputTensor"):
            return None
        flat = np.array(metadata["CnnOutputTensor"], np.float32)
        parts = np.split(flat, [23 * 31 * 17, 23 * 31 * 51])
        return [p.reshape((23, 31, n), order="F") for p, n in zip(parts, (17, 34, 64), strict=True)]
