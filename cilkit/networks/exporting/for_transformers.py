"""A folder for `pipeline("image-classification", FOLDER)`."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from torch import nn
from torch.nn.functional import pad

from cilkit.networks.backbones import checks, hf_checkpoints, hf_classifiers, hf_models
from cilkit.networks.backbones.base import last_linear
from cilkit.networks.classifiers.base import logit_error, trial_batch
from cilkit.networks.exporting.plain import TOLERANCE, NoCheckpoint, Plain

_FILTERS = {
    "nearest-exact": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
}


def write(model: Plain, folder: Path) -> None:
    if "config" not in model.backbone.spec:  # transformers loads a timm folder as it is
        import_module(f"{__package__}.for_timm").write(model, folder)
        return
    _whole_network(model).save_pretrained(folder)
    _processor(model).save_pretrained(folder)


def checked_error(model: Plain, folder: Path) -> float:
    loaded = transformers.pipeline("image-classification", str(folder), device="cpu")
    return model.checked_error(
        lambda pixels: loaded.model(pixel_values=pixels).logits,
        lambda image: hf_models.pixels_of(loaded.image_processor, image),
    )


@torch.no_grad()
def _whole_network(model: Plain) -> Any:
    backbone = model.backbone
    config = transformers.AutoConfig.for_model(**backbone.spec["config"])
    config.id2label = dict(enumerate(model.classes))
    config.label2id = {name: label for label, name in enumerate(model.classes)}
    kind = hf_classifiers.classifier_class(config)
    no_classifier = NoCheckpoint(
        f"has features that transformers' classifier for {config.model_type} does not compute"
    )
    if kind is None:
        raise no_classifier
    network = hf_checkpoints.load_as(kind, config, backbone.weights()).network
    name = last_linear(network)
    width = network.get_submodule(name).in_features
    network.set_submodule(name, nn.Identity())

    # Ours may be the first of its features: DINOv2's classifier adds the patches' mean.
    batch = trial_batch(backbone)
    try:
        theirs = network(pixel_values=backbone.standardise(batch)).logits[:, : backbone.width]
        error = logit_error(theirs, backbone.describe(batch))
    except checks.SIZE_ERRORS:
        raise no_classifier from None
    if not error <= TOLERANCE:
        raise no_classifier
    layer = nn.Linear(width, len(model.classes))
    weight = pad(model.weight, (0, width - backbone.width))
    layer.load_state_dict({"weight": weight, "bias": model.bias})
    network.set_submodule(name, layer)
    return network


def _processor(model: Plain) -> Any:
    """BiT's processor has a setting for each step of ours, and no rule of its own."""
    preprocessing = model.preprocessing
    resize = preprocessing.resize
    height, width = preprocessing.size
    settings = {
        "size": {"shortest_edge": resize[0]}
        if len(resize) == 1
        else {"height": resize[0], "width": resize[1]},
        "crop_size": {"height": height, "width": width},
        "resample": _FILTERS[preprocessing.interpolation],
    }
    if model.backbone.spec.get("bgr"):
        return transformers.MobileViTImageProcessor(**settings)
    return transformers.BitImageProcessor(
        **settings,
        image_mean=list(preprocessing.mean[: model.channels]),
        image_std=list(preprocessing.std[: model.channels]),
        do_convert_rgb=model.channels == 3,
    )
