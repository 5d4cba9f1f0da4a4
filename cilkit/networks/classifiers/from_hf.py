"""A transformers image classifier, from the hub or from a folder."""

import copy
from importlib import import_module
from pathlib import Path
from typing import Any

import transformers
from torch import nn

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import checks, hf_checkpoints, hf_classifiers, hf_models
from cilkit.networks.backbones.base import Spec
from cilkit.networks.backbones.hf_preprocessing import gives_bgr, preprocessing_of
from cilkit.networks.classifiers import views
from cilkit.networks.classifiers.base import Original, check_single_label, last_linear, no_head
from cilkit.settings.importing import Source, View


def load(source: Source, view: View) -> Original:
    name = source.name
    if source.weights or Path(source.model).is_file():
        raise InputError(
            "A transformers checkpoint is a folder with its config.json: write hf:FOLDER. "
            "--weights FILE goes with timm:ARCH or torchvision:ARCH."
        )
    saved, _ = transformers.PreTrainedConfig.get_config_dict(source.model)
    if "pretrained_cfg" in saved:  # a timm checkpoint, such as hf:timm/resnet18.a1_in1k
        return import_module(f"{__package__}.from_timm").load(source, view)
    check_single_label(name, saved)
    if "auto_map" in saved and saved.get("model_type") not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{name} needs its own code to load, and cilkit runs none. Import a checkpoint of an "
            "architecture that transformers has."
        )

    config = transformers.AutoConfig.from_pretrained(source.model, trust_remote_code=False)
    kind = hf_classifiers.classifier_class(config)
    if kind is None:
        raise no_head(name)
    loaded = hf_checkpoints.load_as(kind, config, source.model)
    network = loaded.network
    layer = last_linear(network)
    if layer is None or "classifier" not in layer or f"{layer}.weight" in loaded.missing:
        raise no_head(name)
    checks.check_complete(name, loaded.missing)

    body = copy.deepcopy(network)
    body.set_submodule(layer, nn.Identity())
    spec: Spec = {"config": hf_checkpoints.as_json(network.config), "output_layer": layer}
    return Original(
        logits=lambda pixels: network(pixel_values=pixels).logits,
        layer=network.get_submodule(layer),
        names=[config.id2label[output] for output in sorted(config.id2label)],
        backbone=_backbone(source, body, spec, view),
    )


def _backbone(source: Source, body: Any, spec: Spec, view: View) -> hf_classifiers.Headless:
    name = source.name
    try:
        processor = hf_models.image_processor(name, source.model)
    except InputError:
        if not (view.image_size and view.mean and view.std):
            raise InputError(
                f"{name} has no image processor that cilkit can follow, so its preprocessing is "
                "unknown. Save the processor beside it (preprocessor_config.json), or give "
                "--image-size, --mean and --std."
            ) from None
        plain = Preprocessing.square(view.image_size)
        return hf_classifiers.Headless(body, spec, views.settled(name, plain, view, ()))

    if gives_bgr(processor):
        spec["bgr"] = True
    own = preprocessing_of(processor)
    backbone = hf_classifiers.Headless(body, spec, views.settled(name, own, view, views.ESSENTIAL))
    views.check_against_library(
        name, backbone, own, view, lambda image: hf_models.pixels_of(processor, image)
    )
    return backbone
