"""`hf:` backbones: transformers' vision models, from the hub or from a folder.

Their spec has these keys. The last four are there only where they apply, so a model that was
stored without them is read as it always was.

- `config`: the model's settings.
- `pooler`: whether to take the model's pooled output, if it gives one.
- `token_mean`: the model has no class token, so the features are the mean of its tokens.
- `bgr`: the network takes blue first.
- `interpolate`: the network's positions are stretched to another image size.
- `readouts`: the features come from several blocks, as `best` and `fast` take them.
"""

import inspect
from contextlib import suppress
from importlib import import_module
from typing import Any

import torch
import transformers
from huggingface_hub.errors import RemoteEntryNotFoundError
from PIL import Image
from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.features.downloads import checkpoint_file
from cilkit.networks.backbones import checks, hf_checkpoints, hf_classifiers
from cilkit.networks.backbones.base import Backbone, Spec
from cilkit.networks.backbones.hf_preprocessing import gives_bgr, preprocessing_of
from cilkit.networks.backbones.readouts import read_out
from cilkit.settings.backbones import FAMILIES, Readout, split_revision
from cilkit.settings.schemas import Network

_CLASS_TOKENS = ("cls_token", "class_embedding")


class _Transformers(Backbone):
    network: Any

    def standardise(self, batch: Tensor) -> Tensor:
        pixels = super().standardise(batch)
        return pixels.flip(1) if self.spec.get("bgr") else pixels

    def embed(self, pixels: Tensor) -> Tensor:
        return self._features(self.run(pixels, output_hidden_states="readouts" in self.spec))

    def embed_levels(self, pixels: Tensor) -> tuple[list[Tensor], Tensor]:
        output = self.run(pixels, output_hidden_states=True)
        return list(output.hidden_states or ())[-4:-1], self._features(output)

    def weights(self) -> dict[str, Tensor]:
        return hf_checkpoints.checkpoint_weights(self.network)

    def run(self, pixels: Tensor, **options: Any) -> Any:
        """The network's whole output for standardised pixels. `options` go to its `forward`."""
        if self.spec.get("interpolate"):
            options["interpolate_pos_encoding"] = True
        if self.network.config.model_type == "vit_mae":
            options["noise"] = self._patch_order(pixels)
        return self.network(pixel_values=pixels, **options)

    def _features(self, output: Any) -> Tensor:
        if "readouts" in self.spec:
            readouts = [Readout(**stored) for stored in self.spec["readouts"]]
            return read_out(self.network, output, readouts)
        if self.spec["pooler"] and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        last = output.last_hidden_state
        if last.ndim == 4:  # a convolutional network's maps
            return last.mean((2, 3))
        return last.mean(1) if self.spec.get("token_mean") else last[:, 0]

    def _patch_order(self, pixels: Tensor) -> Tensor:
        """ViT-MAE sorts its patches by random noise. Rising numbers leave them in place."""
        count, _, height, width = pixels.shape
        side = self.network.config.patch_size
        patches = (height // side) * (width // side)
        return torch.arange(patches, dtype=torch.float32, device=pixels.device).expand(count, -1)


def create(model: str, options: Network, data_size: int) -> Backbone:
    """Load a checkpoint by its hub name or folder, and check that we feed it as its makers do."""
    name = options.backbone
    repository, revision = split_revision(model)
    saved_config, _ = transformers.PreTrainedConfig.get_config_dict(repository, revision=revision)
    if "pretrained_cfg" in saved_config:  # a timm checkpoint, such as hf:timm/resnet18.a1_in1k
        return _timm().create(model, options, data_size)

    config = hf_checkpoints.from_hub(transformers.AutoConfig, model)
    processor = image_processor(name, model)
    preprocessing = preprocessing_of(processor)
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0
    loaded = hf_checkpoints.load(config, model)
    checks.check_complete(name, loaded.missing)

    if not hf_checkpoints.has_text_side(config):
        config = loaded.network.config  # with the settings that loading fills in
    spec: Spec = {
        "config": hf_checkpoints.normalised(hf_checkpoints.as_json(config)),
        "pooler": loaded.has_usable_pooler and not _was_trained_without_pooling(config),
    }
    if gives_bgr(processor):
        spec["bgr"] = True
    backbone = _Transformers(loaded.network, spec, preprocessing)
    checks.check_preprocessing(
        name, backbone, lambda image: pixels_of(processor, image), options.fit
    )

    if options.image_size:
        backbone.preprocessing = preprocessing.at(options.image_size)
    _interpolate_if_needed(backbone)
    _average_tokens_if_needed(backbone)
    return backbone


def restore(spec: Spec, preprocessing: Preprocessing, weights: dict[str, Tensor]) -> Backbone:
    """A stored backbone. A text tower among the weights is left out."""
    if "architecture" in spec:  # `create` handed it to timm
        return _timm().restore(spec, preprocessing, weights)
    if "output_layer" in spec:
        return hf_classifiers.restore(spec, preprocessing, weights)
    spec = {**spec, "config": hf_checkpoints.normalised(spec["config"])}
    loaded = hf_checkpoints.load(transformers.AutoConfig.for_model(**spec["config"]), weights)
    if loaded.missing:
        raise InputError(
            f"transformers {transformers.__version__} finds no stored weights for "
            f"{len(loaded.missing)} tensors of {spec['name']}. Install the release that the model "
            f"was made with, {spec['config'].get('transformers_version')}."
        )
    return _Transformers(loaded.network, spec, preprocessing)


def _timm() -> Any:
    """The module of `timm:` backbones, for the timm checkpoints that the hub also holds."""
    return import_module(FAMILIES["timm"].module)


def image_processor(name: str, model: str) -> Any:
    try:
        processor = hf_checkpoints.from_hub(transformers.AutoImageProcessor, model)
    except (OSError, ValueError):
        with suppress(RemoteEntryNotFoundError):  # transformers hides a failed download
            checkpoint_file(model, "preprocessor_config.json")
        raise InputError(
            f"{name} has no image processor that transformers can load. Choose a model for "
            "images. If it is your own, save its processor beside it (preprocessor_config.json)."
        ) from None
    for key in ("image_mean", "image_std"):  # a grey model's, since we try it with colour images
        if isinstance(values := getattr(processor, key, None), list | tuple) and len(values) == 1:
            setattr(processor, key, tuple(values) * 3)
    if pixels_of(processor, Image.new("RGB", (480, 360))).ndim != 3:
        raise InputError(
            f"{name} takes each image as a list of patches or tiles, as NaFlex models do, and "
            "cilkit gives images one fixed frame. Choose a fixed-size checkpoint, such as "
            "hf:google/siglip2-base-patch16-224."
        )
    return processor


def pixels_of(processor: Any, image: Image.Image) -> Tensor:
    return processor(image, return_tensors="pt")["pixel_values"][0]


def _was_trained_without_pooling(config: Any) -> bool:
    """BLIP's models for captions, questions and retrieval read its tokens as they are."""
    return config.model_type == "blip" and config.architectures != ["BlipModel"]


def _interpolate_if_needed(backbone: _Transformers) -> None:
    """Stretch the network's positions to the image size, where it can and that matters."""
    assert backbone.preprocessing is not None
    network = backbone.network
    if "interpolate_pos_encoding" not in inspect.signature(network.forward).parameters:
        return
    own_side = getattr(network.config, "image_size", None)
    if backbone.preprocessing.size == (own_side, own_side):
        return
    plain = checks.trial_features(backbone)
    backbone.spec["interpolate"] = True
    stretched = checks.trial_features(backbone)
    if plain is not None and (stretched is None or torch.equal(plain, stretched)):
        del backbone.spec["interpolate"]


def _average_tokens_if_needed(backbone: _Transformers) -> None:
    """Without a pooled output or a class token, as in I-JEPA, token 0 is only a corner."""
    names = [name for name, _ in backbone.network.named_parameters()]
    if any(token in name for name in names for token in _CLASS_TOKENS):
        return
    first_token = checks.trial_features(backbone)
    backbone.spec["token_mean"] = True
    mean = checks.trial_features(backbone)
    if first_token is None or mean is None or torch.equal(first_token, mean):
        del backbone.spec["token_mean"]  # it has a pooled output or maps, so the key does nothing
