"""Reading a checkpoint of SigLIP or DINOv2, which `best` and `fast` stand for, with NumPy."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import safetensors.numpy
from PIL import Image

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.downloads import checkpoint_file
from cilkit.settings.backbones import ALIASES, split_revision
from cilkit.settings.schemas import Network

log = logging.getLogger(__name__)

VISION_TOWER = "vision_model."
TEXT_TOWER = "text_model."
# A config.json leaves out the settings that have transformers' defaults.
_SIGLIP_DEFAULTS = {
    "hidden_act": "gelu_pytorch_tanh",
    "hidden_size": 768,
    "image_size": 224,
    "layer_norm_eps": 1e-6,
    "max_position_embeddings": 64,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "patch_size": 16,
}


class Tower:
    """The weights in a checkpoint whose names have a prefix. It reads as a `StoredFile` does.

    The file is mapped, so it takes no memory and outlives the download's folder.
    """

    def __init__(self, model: str, prefix: str) -> None:
        self._arguments = (model, prefix)
        self._file = safetensors.safe_open(checkpoint_file(model, "model.safetensors"), "numpy")
        every_name = self._file.keys()
        self._names = [name for name in every_name if name.startswith(prefix)]

    def __reduce__(self) -> tuple[object, ...]:
        return Tower, self._arguments

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.read()).hexdigest()

    @property
    def parameters(self) -> int:
        return sum(prod(self._file.get_slice(name).get_shape()) for name in self._names)

    def read(self) -> bytes:
        return safetensors.numpy.save(self.tensors())

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: self._file.get_tensor(name) for name in self._names}


def tower_config(config: Mapping[str, Any], side: str = "vision_config") -> Mapping[str, Any]:
    """The settings of one side of SigLIP. DINOv2 has only one."""
    return {**_SIGLIP_DEFAULTS, **config[side]} if side in config else config


def without_tower_name(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Releases of transformers differ in whether they save a lone tower with its prefix."""
    return {
        name.removeprefix(VISION_TOWER).removeprefix(TEXT_TOWER): weight
        for name, weight in weights.items()
    }


def same_weights(one: Mapping[str, np.ndarray], other: Mapping[str, np.ndarray]) -> bool:
    one, other = without_tower_name(one), without_tower_name(other)
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def announce(name: str) -> None:
    """Say what an alias costs, before its download."""
    alias = ALIASES[name]
    others = [f"--backbone {key} is {other.cost}." for key, other in ALIASES.items() if key != name]
    checkpoint, _ = split_revision(alias.checkpoint)
    log.info("The backbone %s is %s: %s. %s", name, checkpoint, alias.cost, " ".join(others))


def read_alias(network: Network) -> tuple[dict[str, Any], Preprocessing, Tower]:
    """The spec, the preprocessing and the weights, from which torch too can build the network."""
    alias = ALIASES[network.backbone]
    model = alias.checkpoint.removeprefix("hf:")
    config = json.loads(checkpoint_file(model, "config.json").read_bytes())
    vision = tower_config(config)
    has_towers = "vision_config" in config

    preprocessing = _own_preprocessing(model)
    if network.image_size:
        preprocessing = preprocessing.at(network.image_size)
    preprocessing = preprocessing.with_options(
        network.fit or alias.fit, network.pixel_range, network.ground
    )
    side, patch = min(preprocessing.size), vision["patch_size"]
    if side < patch:
        raise InputError(
            f"{network.backbone} does not take {side}×{side} images, which are smaller than its "
            f"patches. Give an --image-size of {patch} or more, or leave it out."
        )

    readouts = alias.read_with(network.peaks)
    spec = {
        "name": network.backbone,
        "width": vision["hidden_size"] * len(readouts),
        "config": config,
        "pooler": True,
        "resolved": alias.checkpoint,
        "readouts": [asdict(readout) for readout in readouts],
        "mirror": False,
    }
    if has_towers and side // patch != vision["image_size"] // patch:
        spec["interpolate"] = True  # transformers stretches DINOv2's positions unasked
    return spec, preprocessing, Tower(model, VISION_TOWER if has_towers else "")


def _own_preprocessing(model: str) -> Preprocessing:
    stored = json.loads(checkpoint_file(model, "preprocessor_config.json").read_bytes())
    size = stored["size"]
    frame = stored["crop_size"] if stored.get("do_center_crop") else size
    return Preprocessing(
        size=(frame["height"], frame["width"]),
        resize=tuple(size[key] for key in ("shortest_edge", "height", "width") if size.get(key)),
        interpolation=Image.Resampling(stored["resample"]).name.lower(),
        mean=tuple(stored["image_mean"]),
        std=tuple(stored["image_std"]),
    )
