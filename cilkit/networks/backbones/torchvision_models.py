"""`torchvision:` backbones, which only `import` makes.

Their spec has the `architecture`, the `arguments` of its constructor, the name of the
`output_layer` that was taken out, and `grey` if the first layer takes one channel.
"""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, unknown
from cilkit.networks.backbones.base import Backbone, Spec, versioned

# None of them reads a file.
_ARGUMENTS = {"image_size", "aux_logits", "init_weights", "transform_input", "num_classes"}
_FIRST_MNASNET_STEM = 32  # channels, whatever the network's width


class _SqueezeNet(Backbone):
    """It has a ReLU after its output layer, so its logits are not linear in its pooled maps.

    So that layer stays, and the features are the pooled maps and then the logits.
    """

    network: Any

    def embed(self, pixels: Tensor) -> Tensor:
        maps = self.network.features(pixels)
        return torch.cat([maps.mean((2, 3)), self.network.classifier(maps).flatten(1)], 1)


def check_architecture(architecture: str) -> None:
    known = models.list_models(models)
    if architecture not in known:
        raise unknown("torchvision architecture", architecture, known)


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone."""
    network = build(spec)
    fit_stem(network, weights, spec)
    is_squeezenet = isinstance(network, models.SqueezeNet)
    if not is_squeezenet:
        network.set_submodule(spec["output_layer"], nn.Identity())
    network.load_state_dict(versioned(weights, network))
    return (_SqueezeNet if is_squeezenet else Backbone)(network, spec, preprocessing)


def build(spec: Spec) -> Any:
    """The network of this spec, with random weights."""
    check_architecture(spec["architecture"])
    if not _ARGUMENTS.issuperset(spec["arguments"]):
        raise InputError("The manifest's backbone points outside its folder. Restore a copy.")
    return models.get_model(spec["architecture"], **spec["arguments"])


def fit_stem(network: Any, weights: dict[str, Tensor], spec: Spec) -> None:
    """Make the first layers those that the weights are for."""
    name = next(name for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d))
    stem = len(weights.get(f"{name}.weight", ()))
    # By the shape, because only a torch file's untouched state dict records the version.
    if isinstance(network, models.MNASNet) and stem == _FIRST_MNASNET_STEM:
        network._version = 1  # noqa: SLF001
        with warnings.catch_warnings(action="ignore"):  # that a newer version exists
            network.load_state_dict(versioned({}, network), strict=False)  # it rebuilds its stem
        network._version = 2  # noqa: SLF001
    if spec.get("grey"):
        layer = network.get_submodule(name)
        layer.in_channels = 1
        layer.weight = nn.Parameter(layer.weight.detach()[:, :1].clone())
