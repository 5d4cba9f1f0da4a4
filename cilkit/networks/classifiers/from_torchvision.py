"""A torchvision architecture with a weights file."""

import logging
from typing import Any

from torch import nn
from torchvision import models

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import torchvision_models
from cilkit.networks.backbones.base import Spec
from cilkit.networks.classifiers import views
from cilkit.networks.classifiers.base import Original, last_linear
from cilkit.networks.classifiers.weights_files import WeightsFile
from cilkit.settings.importing import Source, View
from cilkit.settings.schemas import build

log = logging.getLogger(__name__)

# The arguments of torchvision's own training script, by our keys.
_SCRIPT_KEYS = {
    "image_size": "val_crop_size",
    "resize": "val_resize_size",
    "interpolation": "interpolation",
}
_WITH_AUXILIARY_HEADS = {"googlenet": ("aux1.", "aux2."), "inception_v3": ("AuxLogits.",)}


def load(source: Source, view: View) -> Original:
    architecture = source.model
    torchvision_models.check_architecture(architecture)
    if source.weights is None:
        raise InputError(f"{source.name} is only an architecture. Add --weights FILE.")
    file = WeightsFile.read(source.weights)
    script = {ours: file.arguments.get(theirs) or None for ours, theirs in _SCRIPT_KEYS.items()}
    if script["interpolation"] not in ("bilinear", "bicubic"):
        script["interpolation"] = None
    recorded = [key for key, value in script.items() if value]
    usual = views.with_view(_usual_preprocessing(architecture), build(View, script))
    preprocessing = views.settled(source.name, usual, view, recorded)

    arguments = _arguments(architecture, preprocessing)
    network = models.get_model(architecture, **arguments)
    layer = last_linear(network)
    if layer is None:
        raise InputError(f"{source.name} does not end in a linear layer. Import another network.")
    state = file.for_network(network, layer)
    auxiliary = _WITH_AUXILIARY_HEADS.get(architecture, ())
    state = {name: tensor for name, tensor in state.items() if not name.startswith(auxiliary)}
    width = network.get_submodule(layer).in_features
    network.set_submodule(layer, nn.Linear(width, file.outputs(state, layer, network)))
    file.fill(network, state)

    spec: Spec = {"architecture": architecture, "arguments": arguments, "output_layer": layer}
    body = {name: t for name, t in network.state_dict().items() if not name.startswith(f"{layer}.")}
    backbone = torchvision_models.restore(spec, preprocessing, body)
    return Original(network.eval(), network.get_submodule(layer), file.names, backbone)


def _usual_preprocessing(architecture: str) -> Preprocessing:
    """That of its first published weights, which tutorials copy."""
    usual = next(iter(models.get_model_weights(architecture))).transforms()
    (side,) = usual.crop_size
    mean, std = tuple(usual.mean), tuple(usual.std)
    return Preprocessing(
        (side, side), tuple(usual.resize_size), usual.interpolation.value, mean, std
    )


def _arguments(architecture: str, preprocessing: Preprocessing) -> dict[str, Any]:
    if architecture.startswith("vit_"):
        return {"image_size": preprocessing.size[0]}
    if architecture in _WITH_AUXILIARY_HEADS:
        log.warning(
            "Assuming transform_input=True, as for any %s that started from torchvision's weights.",
            architecture,
        )
        return {"aux_logits": False, "init_weights": False, "transform_input": True}
    return {}
