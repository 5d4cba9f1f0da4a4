"""Putting together an adapter's base, weights, class names and image processor."""

import json
import logging
import re
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from cilkit.errors import InputError
from cilkit.features.downloads import explaining_failures
from cilkit.networks.backbones import hf_checkpoints, hf_classifiers, lora
from cilkit.networks.backbones.adapters import SETTINGS, WEIGHTS, optional_file
from cilkit.networks.backbones.base import last_linear

log = logging.getLogger(__name__)
_BASE_WEIGHTS = re.compile(r"(model|pytorch_model)([-.].*)?\.(safetensors|bin|index\.json)")
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")


def write(model: str, temporary: Path) -> Path:
    """A folder in `temporary` with the adapter of `model` merged into its base."""
    settings = _json(model, SETTINGS)
    lora.check_settings(model, settings)
    tensors = _tensors(model)
    beside = _base_beside(model, temporary / "base")
    base = beside or _named_base(model, settings)
    log.info("Merging the adapter in %s into %s.", model, "the weights there" if beside else base)

    with explaining_failures(f"hf:{base}", "adapter's base"):
        own_config = _json(model, "config.json")
        saved = own_config or _json(base, "config.json")
        config = hf_checkpoints.config_of(base, saved)
        loaded = hf_checkpoints.load_as(_network_class(config, settings, tensors), config, base)
    network = loaded.network
    adapter = lora.Adapter.for_network(model, settings, tensors, network)

    head = last_linear(network)
    rows = adapter.whole.get(f"{head}.weight")
    if rows is not None and "ImageClassification" in type(network).__name__:
        layer = network.get_submodule(head)
        has_own_names = bool(own_config) and not beside
        if len(rows) != layer.out_features:
            resized = nn.Linear(layer.in_features, len(rows), bias=layer.bias is not None)
            network.set_submodule(head, resized)
            saved = saved if has_own_names else hf_checkpoints.without_labels(saved)
        elif not own_config:
            log.warning("The adapter has its own head, so the base's class names may not be its.")
        if "pretrained_cfg" in saved:  # timm builds its head by this
            saved = {**saved, "num_classes": len(rows)}
    network = adapter.merged_into(network)

    # What neither of them filled is random. It is left out, so that loading notices.
    random = loaded.unfilled.difference(adapter.whole)
    weights = {name: tensor for name, tensor in network.state_dict().items() if name not in random}
    folder = temporary / "merged"
    network.save_pretrained(folder, state_dict=weights)
    saved = {**saved, "architectures": [type(network).__name__]}
    (folder / "config.json").write_text(json.dumps(saved))
    for place in (model, base):
        if files := [file for name in _PROCESSORS if (file := optional_file(place, name))]:
            for file in files:
                shutil.copyfile(file, folder / file.name)
            break
    return folder


def _json(model: str, name: str) -> dict[str, Any]:
    file = optional_file(model, name)
    return dict(json.loads(file.read_bytes())) if file else {}


def _tensors(model: str) -> dict[str, Tensor]:
    tensors = {}
    if file := optional_file(model, WEIGHTS[0]):
        tensors = safetensors.torch.load_file(file)
    elif file := optional_file(model, WEIGHTS[1]):
        tensors = torch.load(file, "cpu", weights_only=True)
    if not tensors:
        raise InputError(f"The adapter in {model} has no weights. Put its {WEIGHTS[0]} there.")
    return tensors


def _base_beside(model: str, copy: Path) -> str | None:
    """A copy of the weights beside the adapter. Where they lie, transformers would apply it."""
    files = [file for file in Path(model).glob("*") if _BASE_WEIGHTS.fullmatch(file.name)]
    if not files:
        return None
    copy.mkdir()
    for file in files:
        shutil.copyfile(file, copy / file.name)
    return str(copy)


def _named_base(model: str, settings: dict[str, Any]) -> str:
    base = settings.get("base_model_name_or_path")
    if base and settings.get("revision") and not Path(base).is_dir():
        base = f"{base}@{settings['revision']}"
    with explaining_failures(f"hf:{base or model}", "adapter's base"):
        if not base or optional_file(base, SETTINGS):
            raise InputError(
                f"The adapter in {model} names no plain model as its base. Put the base's "
                "config.json and weights beside it."
            )
    return str(base)


def _network_class(config: Any, settings: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
    """That of the network which the adapter was trained in."""
    classifier = hf_classifiers.classifier_class(config)
    has_head = any("classifier" in name for name in tensors)
    if classifier and (has_head or config.model_type == "timm_wrapper"):
        return classifier
    recorded = (settings.get("auto_mapping") or {}).get("base_model_class")
    for name in (recorded, *(config.architectures or ())):
        kind = getattr(transformers, str(name), None)
        if getattr(kind, "config_class", None) is type(config):
            return kind
    return transformers.AutoModel
