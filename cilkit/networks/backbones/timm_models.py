"""`timm:` backbones, from the hub or from a folder with `config.json` and the weights.

Their spec has the `architecture`, the `arguments` of its constructor, and its own `input_size`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import timm
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import checks
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.settings.schemas import Network

# Arguments that make timm read other files or the network. SwinV2's window sizes are only numbers.
_READS_OUTSIDE = re.compile("pretrained(?!_window_size)|checkpoint|cache")
# Self-supervised checkpoints lack the norm before the classifier, which starts as a plain one.
_OPTIONAL = re.compile(r"^(head\.norm|fc_norm)\.|num_batches_tracked$")


class Timm(Backbone):
    network: Any

    def embed_levels(self, pixels: Tensor) -> tuple[list[Tensor], Tensor]:
        if not hasattr(self.network, "forward_intermediates"):
            return super().embed_levels(pixels)
        last, stages = self.network.forward_intermediates(pixels)
        return stages[-4:-1], self.network.forward_head(last)


def create(model: str, options: Network, data_size: int) -> Backbone:
    """Load a checkpoint by its timm name, hub name or folder, and check how we feed it."""
    source, arguments = source_and_arguments(model)
    network = _pretrained(options.backbone, source)
    config = resolve_model_data_config(network)
    if config["input_size"][0] != 3 or arguments.get("in_chans", 3) != 3:
        raise InputError(
            f"{options.backbone} does not take colour images. Choose another backbone."
        )
    spec: Spec = {
        "architecture": network.pretrained_cfg["architecture"],
        "arguments": arguments,
        "input_size": list(config["input_size"]),
    }
    preprocessing = preprocessing_of(config)
    backbone = Timm(network, spec, preprocessing)
    checks.check_preprocessing(options.backbone, backbone, create_transform(**config), options.fit)

    if options.image_size:
        backbone.preprocessing = preprocessing.at(options.image_size)
        if checks.trial_features(backbone) is None:
            return _built_for_size(backbone, options.backbone, source, options.image_size)
    return backbone


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone."""
    network = build(spec, classes=0)
    network.load_state_dict(weights)
    return Timm(network, spec, preprocessing)


def build(spec: Spec, classes: int) -> Any:
    """The network of this spec, with random weights. With no `classes` it has no output layer."""
    reads_outside = any(_READS_OUTSIDE.match(argument) for argument in spec["arguments"])
    if reads_outside or not spec["architecture"].isidentifier():
        raise InputError("The manifest's backbone points outside its folder. Restore a copy.")
    return timm.create_model(
        spec["architecture"],
        pretrained_cfg_overlay={"input_size": tuple(spec["input_size"])},
        **{**spec["arguments"], "num_classes": classes},
    )


def source_and_arguments(model: str) -> tuple[str, dict[str, Any]]:
    """The name that timm knows a checkpoint by, and the constructor's arguments saved with it."""
    if Path(model).is_dir():
        source = f"local-dir:{model}"
        saved = json.loads(Path(model, "config.json").read_bytes()).get("model_args") or {}
    elif "/" in model or "@" in model:  # timm reads an @REVISION, but only after a hub name
        repository = hub_name(model)
        source = f"hf-hub:{repository}"
        _config, _architecture, saved = timm.models.load_model_config_from_hf(repository)
    else:
        return model, {}
    return source, storable(saved)


def hub_name(model: str) -> str:
    repository = model.removeprefix("hf-hub:").removeprefix("hf_hub:")
    return repository if "/" in repository.partition("@")[0] else f"timm/{repository}"


def storable(arguments: dict[str, Any]) -> dict[str, Any]:
    """`restore` refuses the others, and needs none: the weights are then in the stored model."""
    return {key: value for key, value in arguments.items() if not _READS_OUTSIDE.match(key)}


def _pretrained(name: str, source: str, **arguments: Any) -> Any:
    with unfilled_weights() as unfilled:
        network = timm.create_model(source, pretrained=True, num_classes=0, **arguments)
    checks.check_complete(name, [weight for weight in unfilled if not _OPTIONAL.search(weight)])
    return network


@contextmanager
def unfilled_weights() -> Iterator[set[str]]:
    """Collect the names that `load_state_dict` misses, in the networks built meanwhile.

    Without a classifier timm loads leniently, and it does not tell its caller what was missing.
    It builds and loads in one call, so the hook has to be put on each module as it is built.
    """
    unfilled: set[str] = set()
    with ExitStack() as hooks:

        def note_missing(module: nn.Module, incompatible: Any) -> None:
            unfilled.update(incompatible.missing_keys)

        def watch(parent: nn.Module, name: str, child: nn.Module) -> None:
            hooks.enter_context(parent.register_load_state_dict_post_hook(note_missing))

        hooks.enter_context(register_module_module_registration_hook(watch))
        yield unfilled


def preprocessing_of(config: dict[str, Any]) -> Preprocessing:
    _, height, width = config["input_size"]
    resize = tuple(int(length / config["crop_pct"]) for length in (height, width))
    if config["crop_mode"] != "squash" and height == width:
        resize = resize[:1]
    interpolation = config["interpolation"]
    if interpolation == "nearest":
        interpolation = "nearest-exact"  # torch's name for what Pillow does
    mean = tuple(config["mean"])
    std = tuple(config["std"])
    return Preprocessing((height, width), resize, interpolation, mean, std)


def _built_for_size(backbone: Backbone, name: str, source: str, side: int) -> Backbone:
    """A network of fixed input size, built anew. timm resamples its positions as it loads."""
    try:
        network = _pretrained(name, source, img_size=side)
    except checks.SIZE_ERRORS:
        return backbone  # which `backbones.create` refuses, with the reason
    spec = {**backbone.spec, "arguments": {**backbone.spec["arguments"], "img_size": side}}
    return Timm(network, spec, backbone.preprocessing)
