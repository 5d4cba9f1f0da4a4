"""What every backbone offers."""

import hashlib
import json
from collections import OrderedDict
from types import MethodType
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.features.extractor import Extractor
from cilkit.settings.schemas import Network

Spec = dict[str, Any]  # JSON: enough to build a network again, offline
_LUMA = (0.299, 0.587, 0.114)  # how Pillow makes grey of red, green and blue


class Backbone(nn.Module):
    """Turns a batch from an image set into one feature vector an image.

    A batch is uint8 (count, 3, height, width), as `resizing.read` gives it. Without a
    preprocessing it is ready vectors, which are passed on. A model stores the `spec`, the
    `preprocessing` and the `weights()`.
    """

    mean: Tensor  # of each channel, in levels of 255
    std: Tensor
    luma: Tensor
    engine: Extractor | None = None  # if it has one, that gives its features, and not torch

    def __init__(self, network: nn.Module, spec: Spec, preprocessing: Preprocessing | None) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self.preprocessing = preprocessing
        if preprocessing is not None:
            self.register_buffer("mean", _in_levels(preprocessing.mean), persistent=False)
            self.register_buffer("std", _in_levels(preprocessing.std), persistent=False)
            self.register_buffer("luma", torch.tensor(_LUMA)[:, None, None], persistent=False)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.stride[1] > 1:
                layer.forward = MethodType(_strided_forward, layer)  # type: ignore[method-assign]
        self.eval().to(memory_format=torch.channels_last)

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.spec["width"])

    @property
    def batch_size(self) -> int:
        """For inference: about the same number of pixels a batch at any image size."""
        if self.preprocessing is None:
            return 1024
        height, width = self.preprocessing.size
        return max(4, min(256, 2**20 // (height * width)))

    @property
    def replayable(self) -> bool:
        """Whether a training step can be recorded as a CUDA graph.

        Another library's network may wait for the GPU, or skip layers at random.
        """
        return False

    def forward(self, batch: Tensor) -> Tensor:
        """The (count, width) features that training sees."""
        if self.preprocessing is None:
            return batch
        return self.embed(self.standardise(batch))

    def describe(self, batch: Tensor) -> Tensor:
        """The features that are scored: with `mirror`, the mean of an image's and its mirror's."""
        features = self(batch).float().contiguous()  # a view would keep all tokens in memory
        if self.spec.get("mirror"):
            return (features + self(batch.flip(3))) / 2
        return features

    def standardise(self, batch: Tensor) -> Tensor:
        """From a uint8 batch to the pixels that the network takes: with `grey`, one channel."""
        pixels = (
            batch.contiguous(memory_format=torch.channels_last).float() - self.mean
        ) / self.std
        if self.spec.get("grey"):  # then the three channels have one mean and one deviation
            return (pixels * self.luma).sum(1, keepdim=True)
        return pixels

    def embed(self, pixels: Tensor) -> Tensor:
        """The features of standardised pixels."""
        return self.network(pixels)

    def embed_levels(self, pixels: Tensor) -> tuple[list[Tensor], Tensor]:
        """The outputs of up to three stages before the last, and the features."""
        return [], self.embed(pixels)

    def parameter_count(self) -> int:
        return sum(tensor.numel() for tensor in self.parameters())

    def weights(self) -> dict[str, Tensor]:
        """The tensors to store, by the names that the family's `restore` takes."""
        return self.network.state_dict()

    def fingerprint(self) -> str:
        """A hash of all that decides the features, and not of where the weights came from."""
        design = dict(self.spec.get("anchor", self.spec))
        design.pop("name", None)
        design.pop("resolved", None)
        design["config"] = {**design.get("config", {}), "transformers_version": None}
        design["mirror"] = self.spec.get("mirror", False)
        described = json.dumps([design, self.width, repr(self.preprocessing)], sort_keys=True)
        hashed = hashlib.sha256(described.encode())
        uses_pooler = design.get("pooler", True)
        for name, tensor in self.state_dict().items():
            if uses_pooler or "pooler" not in name:  # an unused pooler is random
                hashed.update(tensor.cpu().numpy().tobytes())
        return hashed.hexdigest()


class FamilyModule(Protocol):
    """The two functions of the module that a `Family` names."""

    def create(self, model: str, options: Network, data_size: int) -> Backbone:
        """A backbone before any learning, at `options.image_size` if that is set.

        `model` is the name without the family's prefix. `data_size` is the side that the images
        come in, or the width of ready vectors. For images, the caller applies the other options,
        and adds `name`, `width` and `mirror` to the spec.
        """

    def restore(
        self, spec: Spec, preprocessing: Preprocessing | None, weights: dict[str, Tensor]
    ) -> Backbone:
        """A stored backbone, from its `spec` and `weights()`. It reads no file and no network."""


def last_linear(network: nn.Module) -> str | None:
    """The name of the network's last linear layer."""
    names = [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    return names[-1] if names else None


def versioned(weights: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """The weights with the network's own version, without which MNASNet refuses them.

    Its layers get none, so each still looks for its older keys.
    """
    state: Any = OrderedDict(weights)
    state._metadata = {"": {"version": network._version}}  # noqa: SLF001
    return state


def _in_levels(channels: tuple[float, ...]) -> Tensor:
    return 255 * torch.tensor(channels)[:, None, None]


def _strided_forward(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    """oneDNN's bf16 weight gradient is garbage for a stride over a map that is one pixel wide."""
    if torch.is_autocast_enabled("cpu") and maps.shape[-1] == 1:
        with torch.autocast("cpu", enabled=False):
            return type(layer).forward(layer, maps.float()).bfloat16()
    return type(layer).forward(layer, maps)
