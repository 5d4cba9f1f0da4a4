"""A torchvision architecture with a weights file."""

import logging
import re
from typing import Any

import torch
from torch import nn
from torchvision import models

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import torchvision_models
from cilkit.networks.backbones.base import Spec, last_linear
from cilkit.networks.classifiers import views
from cilkit.networks.classifiers.base import Original, is_grey
from cilkit.networks.classifiers.weights_files import State, WeightsFile, input_channels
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
_OLD_DENSENET_KEY = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12])")  # norm.1 is now norm1
_SQUEEZENET_LAYER = "classifier.1"


def load(source: Source, architecture: str, view: View) -> Original:
    torchvision_models.check_architecture(architecture)
    if source.weights is None:
        raise InputError(f"{source.name} is only an architecture. Add --weights FILE.")
    file = WeightsFile.read(source.weights)
    script = {ours: file.arguments.get(theirs) or None for ours, theirs in _SCRIPT_KEYS.items()}
    if script["interpolation"] not in ("bilinear", "bicubic"):
        script["interpolation"] = None
    recorded = [key for key, value in script.items() if value]
    usual = views.with_view(_usual_preprocessing(architecture), build(View, script))

    side = views.with_view(usual, view).size[0]
    spec: Spec = {"architecture": architecture, "arguments": _arguments(architecture, side)}
    network = torchvision_models.build(spec)
    layer = spec["output_layer"] = last_linear(network) or _SQUEEZENET_LAYER
    auxiliary = _WITH_AUXILIARY_HEADS.get(architecture, ())
    state = file.for_network(network, layer, _updated)
    state = {name: tensor for name, tensor in state.items() if not name.startswith(auxiliary)}
    if is_grey(source.name, input_channels(network, state)):
        spec["grey"] = True
    if auxiliary:
        rescales = "grey" not in spec and _transforms_input(source, file)
        network.transform_input = spec["arguments"]["transform_input"] = rescales
    preprocessing = views.settled(source.name, usual, view, recorded, "grey" in spec)

    torchvision_models.fit_stem(network, state, spec)
    outputs = file.outputs(state, layer, network)
    width = network.get_submodule(layer).weight.shape[1]
    if isinstance(network, models.SqueezeNet):
        spec["arguments"]["num_classes"] = outputs
        network.set_submodule(layer, nn.Conv2d(width, outputs, 1))
        head = nn.Linear(width + outputs, outputs, bias=False)  # it picks the logits out
        head.weight.data = torch.cat([torch.zeros(outputs, width), torch.eye(outputs)], 1)
    else:
        head = nn.Linear(width, outputs, bias=f"{layer}.bias" in state)
        network.set_submodule(layer, head)
    file.fill(network, state)

    body = network.state_dict()
    if network.get_submodule(layer) is head:
        body = {name: t for name, t in body.items() if not name.startswith(f"{layer}.")}
    backbone = torchvision_models.restore(spec, preprocessing, body)
    return Original(network.eval(), head, file.content, backbone)


def _updated(state: State) -> State:
    return {_OLD_DENSENET_KEY.sub(r"\1\2", name): tensor for name, tensor in state.items()}


def _usual_preprocessing(architecture: str) -> Preprocessing:
    """That of its first published weights, which tutorials copy."""
    usual = next(iter(models.get_model_weights(architecture))).transforms()
    (side,) = usual.crop_size
    mean, std = tuple(usual.mean), tuple(usual.std)
    return Preprocessing(
        (side, side), tuple(usual.resize_size), usual.interpolation.value, mean, std
    )


def _arguments(architecture: str, side: int) -> dict[str, Any]:
    if architecture.startswith("vit_"):
        return {"image_size": side}
    if architecture in _WITH_AUXILIARY_HEADS:
        return {"aux_logits": False, "init_weights": False}
    return {}


def _transforms_input(source: Source, file: WeightsFile) -> bool:
    """torchvision turns this on with its published weights, and no tensor shows it."""
    if source.transform_input is not None:
        return source.transform_input
    if "weights" in file.arguments and "val_crop_size" in file.arguments:  # its training script
        return bool(file.arguments["weights"])
    log.warning(
        "Assuming transform_input=True, as for any %s that started from torchvision's weights. If "
        "it started from none, import it again with --no-transform-input.",
        source.model,
    )
    return True
