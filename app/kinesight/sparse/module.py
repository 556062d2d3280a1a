"""Any layer as a torch module."""

import copy

import torch

from kinesight.sparse.layers import Layer
from kinesight.sparse.tensor import SparseTensor


class TorchModule(torch.nn.Module):
    """Runs a copy of `network` on torch parameters, for any optimiser and device.

    Torch modules and parameters among its layers' attributes become this module's own.
    """

    def __init__(self, network: Layer) -> None:
        super().__init__()
        self._template = copy.deepcopy(network)
        self._network = copy.deepcopy(network)
        self._layers = [layer for _, layer in self._network.walk()]
        self._slots = list(self._network.slots())
        for name, layer, attribute in self._slots:
            value = torch.as_tensor(getattr(layer, attribute))
            if attribute in layer.learned:
                self.register_parameter(_flat(name), torch.nn.Parameter(value))
            else:
                self.register_buffer(_flat(name), value)
        declared = {name for name, _, _ in self._slots}
        self._torch_parts = []
        for prefix, layer in self._network.walk():
            for name, part in layer.parts(prefix):
                if isinstance(part, torch.nn.Module | torch.nn.Parameter) and name not in declared:
                    # The slash keeps it apart from torch's own attributes, such as `train`.
                    setattr(self, f"torch/{_flat(name)}", part)
                    self._torch_parts.append(name)
        self.train()

    def forward(self, x: SparseTensor) -> SparseTensor:
        """NumPy features are moved to the module's device."""
        # On every call, because `to()` replaces buffers.
        for name, layer, attribute in self._slots:
            setattr(layer, attribute, getattr(self, _flat(name)))
        for layer in self._layers:
            layer.training = self.training
        like = next(self.parameters(), torch.empty(0))
        features = torch.as_tensor(x.features, dtype=like.dtype, device=like.device)
        return self._network(x.with_features(features))

    def export(self) -> Layer:
        """The network with the present weights, on NumPy."""
        if self._torch_parts:
            raise ValueError(
                f"the network's {self._torch_parts[0]} is torch's own, and cannot run on NumPy: "
                "save this module's state_dict() instead"
            )
        network = copy.deepcopy(self._template)
        network.load_state(
            {name: getattr(self, _flat(name)).numpy(force=True) for name, _, _ in self._slots}
        )
        return network


def _flat(name: str) -> str:
    return name.replace(".", "/")  # torch does not allow dots in a parameter's name.
