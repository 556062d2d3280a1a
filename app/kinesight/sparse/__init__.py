"""Sparse tensors and Minkowski networks. Only `TorchModule` and `training` need torch."""

from kinesight._lazy import lazy_exports

_EXPORTS = {
    "inputs.clouds": ["Cloud"],
    "inputs.events": ["Recording"],
    "inputs.poses": ["Movement"],
    "crf": ["TrilateralCRF"],
    "functional": ["concatenate", "convolve", "global_pool", "pool", "relu", "softmax"],
    "kernels": ["Kernel"],
    "layers": [
        "BatchNorm",
        "Convolution",
        "ConvolutionUnit",
        "Layer",
        "Linear",
        "ResidualBlock",
        "Sequential",
    ],
    "maps": ["CoordinateMap", "KernelMap"],
    "model": ["Model", "Prediction", "load_model"],
    "module": ["TorchModule"],
    "networks": ["MinkowskiNet", "MinkowskiUNet"],
    "tensor": ["IGNORE_LABEL", "SparseTensor", "Voxels", "quantize"],
    "threads": ["set_threads"],
}
__getattr__ = lazy_exports(__name__, _EXPORTS)
