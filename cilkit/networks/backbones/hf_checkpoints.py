"""A transformers checkpoint to the network that reads images, and back."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from cilkit.errors import InputError
from cilkit.settings.backbones import split_revision

# Its report on the classifier weights that we leave behind would read as a fault.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# What DistributedDataParallel and torch.compile put before every name.
_WRAPPERS = re.compile(r"^(?:module\.|_orig_mod\.)+")
_WRAPPERS_AND_TOWER = re.compile(r"^(?:module\.|_orig_mod\.)*vision_model\.")
# Weights that a checkpoint may lack, because our features do not depend on them.
_OPTIONAL = re.compile(r"pooler|mask_token|num_batches_tracked")
_OF_AN_ADAPTER = re.compile(r"(^|[._])(loras?|adapters?|ia3|lokr|hada|oft|boft)[._]")
_SIDES = ("vision_config", "text_config")


@dataclass(frozen=True)
class Loaded:
    """A network, and the names of its weights that the checkpoint did not fill."""

    network: Any
    unfilled: frozenset[str]
    other_shapes: dict[str, tuple[int, ...]]  # the checkpoint's, where they are not the network's

    @property
    def missing(self) -> list[str]:
        """The unfilled weights that the features depend on."""
        return [name for name in self.unfilled if not _OPTIONAL.search(name)]

    @property
    def has_usable_pooler(self) -> bool:
        """False if the pooling layer is random, as it is in a ViT that was a classifier.

        A classifier's checkpoint lacks the layer. Once loaded and saved again it has a random
        one, which shows in a bias that is still exactly zero.
        """
        if any("pooler" in name for name in self.unfilled):
            return False
        dense = getattr(getattr(self.network, "pooler", None), "dense", None)
        if isinstance(dense, nn.Linear) and dense.bias is not None:
            return bool(dense.bias.any())
        return True


def from_hub(kind: Any, model: str, **options: Any) -> Any:
    """`kind.from_pretrained`, for a folder or a hub name that may end in `@REVISION`."""
    name, revision = split_revision(model)
    return kind.from_pretrained(name, revision=revision, trust_remote_code=False, **options)


def config_of(model: str, saved: dict[str, Any]) -> Any:
    """The config of a `saved` config.json, less its label maps, which transformers may refuse."""
    model_type = "timm_wrapper" if "pretrained_cfg" in saved else saved.get("model_type")
    if model_type not in transformers.CONFIG_MAPPING:
        return from_hub(transformers.AutoConfig, model)  # which says what is wrong
    count = len(saved.get("id2label") or ()) or saved.get("num_classes") or saved.get("num_labels")
    settings = {**without_labels(saved), "num_labels": max(count or 0, 2)}
    return transformers.CONFIG_MAPPING[model_type].from_dict(settings)


def without_labels(saved: dict[str, Any]) -> dict[str, Any]:
    return {
        key: without_labels(value) if key == "pretrained_cfg" else value
        for key, value in saved.items()
        if key not in ("id2label", "label2id", "label_names", "num_labels")
    }


def has_text_side(config: Any) -> bool:
    """Whether this is a model like CLIP or SigLIP, with one tower for images and one for text."""
    return all(hasattr(config, side) for side in _SIDES)


def load(config: Any, source: str | dict[str, Tensor]) -> Loaded:
    """Build the image side of a model, from a hub name, a folder or stored weights."""
    if has_text_side(config):
        config = config.vision_config
        kind = getattr(transformers, type(config).__name__.removesuffix("Config") + "Model")
    else:
        kind = transformers.AutoModel if isinstance(source, str) else _model_class(config)
    return load_as(kind, config, source)


def load_as(kind: Any, config: Any, source: str | dict[str, Tensor]) -> Loaded:
    """Build a network of this class, whatever wrapper its weights were saved from."""
    loaded, unused = _from_pretrained(kind, config, source, prefix=None)
    for pattern in (_WRAPPERS, _WRAPPERS_AND_TOWER):
        prefixes = {match[0] for name in unused if (match := pattern.match(name))}
        if loaded.missing and len(prefixes) == 1:
            loaded, _ = _from_pretrained(kind, config, source, prefixes.pop())
    return loaded


def checkpoint_weights(network: Any) -> dict[str, Tensor]:
    """The weights by their names in a checkpoint, which outlast a release of transformers."""
    weights: dict[str, Tensor] = {}
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        for shard in Path(folder).glob("*.safetensors"):
            weights |= safetensors.torch.load(shard.read_bytes())
    return weights


def as_json(config: Any) -> dict[str, Any]:
    """A model's settings for the manifest, without its old classes or where it came from."""
    stored: dict[str, Any] = json.loads(config.to_json_string())
    for unused in ("id2label", "label2id", "_name_or_path"):
        stored.pop(unused, None)
    return stored


def normalised(stored: dict[str, Any]) -> dict[str, Any]:
    """Settings as we run them, which are the same for a stored model and a new one."""
    if stored["model_type"] == "vit_mae":
        return {**stored, "mask_ratio": 0.0}  # hiding patches is for pretraining only
    if all(side in stored for side in _SIDES):
        sides = {side: _without_dtype(stored[side]) for side in _SIDES}
        return {**_without_dtype(stored), **sides}
    return stored


def _without_dtype(stored: dict[str, Any]) -> dict[str, Any]:
    """Loading sets the dtype only in the parts that it builds. Ours is always float32."""
    return {key: value for key, value in stored.items() if key != "dtype"}


def _model_class(config: Any) -> Any:
    return transformers.MODEL_MAPPING[type(config)]


def _from_pretrained(
    kind: Any, config: Any, source: str | dict[str, Tensor], prefix: str | None
) -> tuple[Loaded, list[str]]:
    """Load with `prefix` taken off the checkpoint's names. Also give the names that went unused."""
    options: dict[str, Any] = {
        "config": config,
        "dtype": torch.float32,
        "output_loading_info": True,
        "ignore_mismatched_sizes": True,  # so that they are reported, and we can name them
    }
    if prefix:
        options["key_mapping"] = {f"^{re.escape(prefix)}(.+)": r"\1"}
    if isinstance(source, str):
        network, report = from_hub(kind, source, **options)
    else:
        network, report = kind.from_pretrained(
            None, state_dict=source, trust_remote_code=False, **options
        )
    if prefix:
        network = _without_renaming(network)
    other_shapes = {name: tuple(shape) for name, shape, _wanted in report["mismatched_keys"]}
    unfilled = frozenset([*report["missing_keys"], *other_shapes])
    unused = list(report["unexpected_keys"])
    if adapters := sorted(name for name in unused if _OF_AN_ADAPTER.search(name)):
        raise InputError(
            f"The checkpoint has an adapter's weights among its own, such as {adapters[0]!r}, and "
            "does not say how to apply them. Merge the adapter, and save the model again."
        )
    return Loaded(network, unfilled, other_shapes), unused


def _without_renaming(network: Any) -> Any:
    """A copy that has forgotten its `key_mapping`, which saving would undo, sometimes wrongly."""
    copy = type(network)(network.config)
    copy.load_state_dict(network.state_dict())
    return copy
