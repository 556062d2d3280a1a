"""Every file that may be downloaded, pinned to a version and a hash."""

from typing import NamedTuple


class Entry(NamedTuple):
    url: str
    sha256: str
    licence: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2].partition("?")[0]


_GITHUB = "https://raw.githubusercontent.com"
_POSENET = f"{_GITHUB}/google-coral/project-posenet/37cfb84eaff9fa7a02bbc8b60a36d6d422859c5f"
_MOBILENETS = f"{_POSENET}/models/mobilenet"
_CORAL_DATA = f"{_GITHUB}/google-coral/test_data/104342d2d3480b3e66203073dac24f4e2dbb4c41"
_INTEL_VIDEOS = f"{_GITHUB}/intel-iot-devkit/sample-videos/57978890822836f2b4743852f04f62fc511757e4"
_FAERY = f"{_GITHUB}/aestream/faery/e701fd0a41ca45fc2ce6bb72269dc7db1cb7f4ce"
_TFLITE_MICRO = f"{_GITHUB}/tensorflow/tflite-micro/90b983c2b3f1480642e040bbd2ddb37b998f3424"
_MEDIAPIPE = "https://storage.googleapis.com/mediapipe-assets"
_GOOGLE = "Apache-2.0, Google"
_INTEL = "CC BY 4.0, Intel"

_ENTRIES = (
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_353_481_quant_decoder.tflite",
        "7519aebd2c9052089bdcfaf222b03db1212f05f5942660fc076446a13708b042",
        _GOOGLE,
    ),
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_353_481_quant_decoder_edgetpu.tflite",
        "1a6f1a7908803c1534087eced4879bf8ee1fb643134edd389e8d202979177e3c",
        _GOOGLE,
    ),
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_481_641_quant_decoder.tflite",
        "29c142d62cd1f4f562bcb423a88b85c67db26aa2c057c4a3ce519bc397a6f7d4",
        _GOOGLE,
    ),
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_481_641_quant_decoder_edgetpu.tflite",
        "73837902b843122386133a517a732b5c3887cfdd21fa6ae4ac1db4b61da28318",
        _GOOGLE,
    ),
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_721_1281_quant_decoder.tflite",
        "21952c70ef5f5e54897941db41d757db6e1027b955d183def4f3f7a22d9d8746",
        _GOOGLE,
    ),
    Entry(
        f"{_MOBILENETS}/posenet_mobilenet_v1_075_721_1281_quant_decoder_edgetpu.tflite",
        "071248921ab3485533d73ad736a28c5c0f6542da1eb14b998cb57ab463b74c99",
        _GOOGLE,
    ),
    Entry(
        f"{_CORAL_DATA}/movenet_single_pose_lightning_ptq.tflite",
        "cd7cc22fa946e5d146a7b98d496853e1923e22828d3972d579973f27f91bb105",
        _GOOGLE,
    ),
    Entry(
        f"{_CORAL_DATA}/movenet_single_pose_lightning_ptq_edgetpu.tflite",
        "25c88b77586f65c5c80d868c0555fb194f2b38c0b55aa491f4a93b7d7da58e78",
        _GOOGLE,
    ),
    Entry(
        f"{_MEDIAPIPE}/pose_landmark_lite.tflite?generation=1661875901231143",
        "f17bfbecadb61c3be1baa8b8d851cc6619c870a87167b32848ad20db306b9d61",
        _GOOGLE,
    ),
    Entry(
        f"{_FAERY}/tests/data/evt2.raw",
        "e84afbecdc07d2910ae846a4ae0ee246f5b9c97a53816c637d4f85c023d7c234",
        "CC0 as reported, Prophesee",
    ),
    Entry(
        f"{_INTEL_VIDEOS}/preview/face-demographics-walking.gif",
        "d85689169bdf1735b75c31b5cdf985f25a3fa92a6448e25f529f655002f22b3c",
        _INTEL,
    ),
    Entry(
        f"{_INTEL_VIDEOS}/one-by-one-person-detection.mp4",
        "a5964aa259099a482a8b360ffc2c57b5a30f84d5919236a4dad01f8e929ac07c",
        _INTEL,
    ),
    Entry(
        f"{_POSENET}/test_data/test_couple.jpg",
        "39356b4cb9937c76c89e13dd4c704280b140ae63e2a0a71d17472d0df65866e5",
        _GOOGLE,
    ),
)

MANIFEST = {entry.name: entry for entry in _ENTRIES}

SCHEMA = Entry(
    f"{_TFLITE_MICRO}/tensorflow/compiler/mlir/lite/schema/schema.fbs",
    "3741d5b8e81686333055a0008d24527c879b2bb695e8763f3d203f3ff5914709",
    _GOOGLE,
)
"""TensorFlow's description of its file format, which only the JSON tools need."""

PEOPLE_SAMPLE = "face-demographics-walking.gif"
"""Three seconds of two people walking."""
