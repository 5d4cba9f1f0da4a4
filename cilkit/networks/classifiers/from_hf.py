"""A transformers image classifier, from the hub or from a folder."""

import copy
import json
from importlib import import_module
from pathlib import Path
from typing import Any

import transformers
from torch import nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.downloads import checkpoint_file
from cilkit.networks.backbones import checks, hf_checkpoints, hf_classifiers, hf_models
from cilkit.networks.backbones.base import Spec, last_linear
from cilkit.networks.backbones.hf_preprocessing import gives_bgr, preprocessing_of
from cilkit.networks.classifiers import views
from cilkit.networks.classifiers.base import Original, check_single_label, is_grey, no_head
from cilkit.settings.importing import Source, View


def load(source: Source, model: str, view: View) -> Original:
    name = source.name
    if source.weights or Path(model).is_file():
        raise InputError(
            "A transformers checkpoint is a folder with its config.json: write hf:FOLDER. "
            "--weights FILE goes with timm:ARCH or torchvision:ARCH."
        )
    saved = json.loads(checkpoint_file(model, "config.json").read_bytes())
    if "pretrained_cfg" in saved:  # a timm checkpoint, such as hf:timm/resnet18.a1_in1k
        return import_module(f"{__package__}.from_timm").load(source, model, view)
    check_single_label(name, saved)
    if "auto_map" in saved and saved.get("model_type") not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{name} needs its own code to load, and cilkit runs none. Import a checkpoint of an "
            "architecture that transformers has."
        )

    config = hf_checkpoints.config_of(model, saved)
    kind = hf_classifiers.classifier_class(config)
    if kind is None:
        raise no_head(name)
    loaded = hf_checkpoints.load_as(kind, config, model)
    layer = last_linear(loaded.network)
    if shape := loaded.other_shapes.get(
        f"{layer}.weight"
    ):  # the head, not its names, says how many
        config.num_labels = shape[0]
        loaded = hf_checkpoints.load_as(kind, config, model)
    network = loaded.network
    if layer is None or "classifier" not in layer or f"{layer}.weight" in loaded.missing:
        raise no_head(name)
    checks.check_complete(name, loaded.missing)

    body = copy.deepcopy(network)
    body.set_submodule(layer, nn.Identity())
    spec: Spec = {"config": hf_checkpoints.as_json(network.config), "output_layer": layer}
    if is_grey(name, getattr(getattr(config, "vision_config", config), "num_channels", 3)):
        spec["grey"] = True
    return Original(
        logits=lambda pixels: network(pixel_values=pixels).logits,
        layer=network.get_submodule(layer),
        saved={key: value for key, value in saved.items() if not key.endswith("_config")},
        backbone=_backbone(name, model, body, spec, view),
    )


def _backbone(name: str, model: str, body: Any, spec: Spec, view: View) -> hf_classifiers.Headless:
    grey = "grey" in spec
    try:
        processor = hf_models.image_processor(name, model)
    except InputError:
        if not (view.image_size and view.mean and view.std):
            raise InputError(
                f"{name} has no image processor that cilkit can follow, so its preprocessing is "
                "unknown. Save the processor beside it (preprocessor_config.json), or give "
                "--image-size, --mean and --std."
            ) from None
        plain = Preprocessing.square(view.image_size)
        return hf_classifiers.Headless(body, spec, views.settled(name, plain, view, (), grey))

    if gives_bgr(processor):
        spec["bgr"] = True
    own = preprocessing_of(processor)
    preprocessing = views.settled(name, own, view, views.ESSENTIAL, grey)
    backbone = hf_classifiers.Headless(body, spec, preprocessing)
    views.check_against_library(
        name, backbone, own, view, lambda image: hf_models.pixels_of(processor, image)
    )
    return backbone
