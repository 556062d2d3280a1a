"""Sparse tensors and Minkowski networks. Only `TorchModule` and `training` need torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("TorchModule")  # so that `import *` works without torch
