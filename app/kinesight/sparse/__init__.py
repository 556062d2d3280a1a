"""Sparse tensors and Minkowski networks. Only `TorchModule` and `training` need torch."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.sparse.crf import TrilateralCRF
    from kinesight.sparse.functional import concatenate, convolve, global_pool, pool, relu, softmax
    from kinesight.sparse.inputs.clouds import Cloud
    from kinesight.sparse.inputs.events import Recording
    from kinesight.sparse.inputs.poses import Movement
    from kinesight.sparse.kernels import Kernel
    from kinesight.sparse.layers import (
        BatchNorm,
        Convolution,
        ConvolutionUnit,
        Layer,
        Linear,
        ResidualBlock,
        Sequential,
    )
    from kinesight.sparse.maps import CoordinateMap, KernelMap
    from kinesight.sparse.model import Model, Prediction, load_model
    from kinesight.sparse.module import TorchModule as TorchModule
    from kinesight.sparse.networks import MinkowskiNet, MinkowskiUNet
    from kinesight.sparse.tensor import IGNORE_LABEL, SparseTensor, Voxels, quantize
    from kinesight.sparse.threads import set_threads

__all__ = [
    "IGNORE_LABEL",
    "BatchNorm",
    "Cloud",
    "Convolution",
    "ConvolutionUnit",
    "CoordinateMap",
    "Kernel",
    "KernelMap",
    "Layer",
    "Linear",
    "MinkowskiNet",
    "MinkowskiUNet",
    "Model",
    "Movement",
    "Prediction",
    "Recording",
    "ResidualBlock",
    "Sequential",
    "SparseTensor",
    "TrilateralCRF",
    "Voxels",
    "concatenate",
    "convolve",
    "global_pool",
    "load_model",
    "pool",
    "quantize",
    "relu",
    "set_threads",
    "softmax",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "crf": ["TrilateralCRF"],
        "functional": ["concatenate", "convolve", "global_pool", "pool", "relu", "softmax"],
        "inputs.clouds": ["Cloud"],
        "inputs.events": ["Recording"],
        "inputs.poses": ["Movement"],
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
    },
)
