"""What every backbone offers."""

from typing import Any

import torch
from torch import Tensor, nn

from cilkit.data.preprocessing import Preprocessing


class Backbone(nn.Module):
    """Turns a batch from an image set into one feature vector an image."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, spec: dict[str, Any], preprocessing: Preprocessing | None
    ) -> None:
        super().__init__()
        self.network = network
        self.spec = spec  # enough to build the network again, offline
        self.preprocessing = preprocessing
        if preprocessing is not None:
            for name, values in (("mean", preprocessing.mean), ("std", preprocessing.std)):
                self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], False)
        self.eval().to(memory_format=torch.channels_last)

    @property
    def width(self) -> int:
        return int(self.spec["width"])

    def forward(self, batch: Tensor) -> Tensor:
        if self.preprocessing is None:
            return batch
        pixels = batch.contiguous(memory_format=torch.channels_last).float()
        return self.embed((pixels - self.mean) / self.std)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.network(pixels)

    def weights(self) -> dict[str, Tensor]:
        return self.network.state_dict()
