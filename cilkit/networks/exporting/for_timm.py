"""A folder for `timm.create_model("local-dir:FOLDER", pretrained=True)`."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
from timm.data import create_transform, resolve_model_data_config

from cilkit.data.preprocessing import Preprocessing
from cilkit.networks.backbones import timm_models
from cilkit.networks.backbones.base import Spec
from cilkit.networks.exporting.plain import NoCheckpoint, Plain

_KEPT_SETTINGS = ("fixed_input_size", "first_conv", "classifier")


def write(model: Plain, folder: Path) -> None:
    spec = _timm_spec(model)
    network = _whole_network(model, spec)
    settings = {
        key: value for key, value in network.pretrained_cfg.items() if key in _KEPT_SETTINGS
    }
    arguments = dict(spec["arguments"])
    if settings.get("fixed_input_size"):  # transformers builds it from the arguments alone
        arguments.setdefault("img_size", list(model.preprocessing.size))
    arguments.pop("num_classes", None)
    classes = {"num_classes": len(model.classes)}
    config = {
        "architecture": spec["architecture"],
        **classes,
        "label_names": model.classes,
        "model_args": arguments,
        "pretrained_cfg": settings | classes | _data_config(model.preprocessing, model.channels),
    }
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights, {"format": "pt"}))


def checked_error(model: Plain, folder: Path) -> float:
    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    return model.checked_error(network, create_transform(**resolve_model_data_config(network)))


def _timm_spec(model: Plain) -> Spec:
    spec = model.backbone.spec
    if isinstance(model.backbone, timm_models.Timm):
        return spec
    if "config" in spec:
        raise NoCheckpoint("is a transformers network, which only --format transformers can hold")
    # timm has torchvision's ResNets and some others, with the same names for their weights.
    architecture = spec.get("architecture", spec["name"])
    if not timm.is_model(architecture):
        raise _unknown_network(model)
    arguments = {"in_chans": 1} if model.channels == 1 else {}
    size = [3, *model.preprocessing.size]
    return {"architecture": architecture, "arguments": arguments, "input_size": size}


def _whole_network(model: Plain, spec: Spec) -> Any:
    network = timm_models.build(spec, len(model.classes))
    state = network.state_dict()
    body = model.backbone.weights()
    head = [name for name in state if name not in body]
    fits = all(name in state and state[name].shape == body[name].shape for name in body)
    if not fits or [name.rpartition(".")[2] for name in head] != ["weight", "bias"]:
        raise _unknown_network(model)
    weight, bias = head
    rows = model.weight.reshape(state[weight].shape)  # some end in a 1×1 convolution
    network.load_state_dict({**body, weight: rows, bias: model.bias})
    return network


def _unknown_network(model: Plain) -> NoCheckpoint:
    name = model.backbone.spec["name"]
    return NoCheckpoint(f"has the backbone {name}, of which the library has no plain classifier")


def _data_config(preprocessing: Preprocessing, channels: int) -> dict[str, Any]:
    side, resized = preprocessing.size[0], preprocessing.resize[0]
    share = side / resized
    if int(side / share) != resized:  # timm rounds down
        share = side / (resized + 0.5)
    is_square = len(set(preprocessing.size)) == 1
    return {
        "input_size": [channels, *preprocessing.size],
        "interpolation": preprocessing.interpolation.removesuffix("-exact"),
        "crop_pct": share,
        "crop_mode": "center" if len(preprocessing.resize) == 1 or not is_square else "squash",
        "mean": preprocessing.mean[:channels],
        "std": preprocessing.std[:channels],
    }
