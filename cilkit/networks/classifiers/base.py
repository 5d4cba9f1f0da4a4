"""What the readers and writers of the libraries' classifiers share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from cilkit.errors import InputError
from cilkit.networks.backbones.base import Backbone


@dataclass(frozen=True)
class Original:
    """A classifier as its library builds it, and our backbone of it."""

    logits: Callable[[Tensor], Tensor]  # by the library alone, of standardised pixels
    layer: Any  # its output layer, with a `weight` and a `bias`
    saved: Mapping[Any, Any]  # the part of the checkpoint that may hold the classes' names
    backbone: Backbone


def no_head(name: str) -> InputError:
    return InputError(
        f"{name} has no classification head, so it has no classes to keep. Give the checkpoint "
        "of the whole classifier. A network without a head can be the --backbone of learn."
    )


def check_single_label(name: str, config: dict[str, Any]) -> None:
    """Refuse a checkpoint whose config.json or script says that its outputs do not compete."""
    if config.get("problem_type") == "regression":
        raise InputError(f"{name} does regression, and has no classes. Import a classifier.")
    is_multi_label = config.get("problem_type") == "multi_label_classification"
    if is_multi_label or config.get("task") == "multilabel":  # the second is timm's
        raise InputError(
            f"{name} is multi-label: it may give an image several classes or none, and cilkit "
            "gives each image one. Import a single-label classifier."
        )


def is_grey(name: str, channels: int) -> bool:
    if channels not in (1, 3):
        raise InputError(
            f"{name} takes images of {channels} channels. Import one for colour or grey images."
        )
    return channels == 1


def trial_batch(backbone: Backbone) -> Tensor:
    """Smooth random pictures, which excite a network more as photos do than noise would."""
    assert backbone.preprocessing is not None
    coarse = 255 * torch.rand(2, 3, 6, 6, generator=torch.Generator().manual_seed(0))
    return nn.functional.interpolate(coarse, backbone.preprocessing.size, mode="bilinear").byte()


def logit_error(ours: Tensor, theirs: Tensor) -> float:
    """The largest difference, as a share of the logits' size."""
    return float((ours - theirs).abs().max() / theirs.abs().max().clamp(min=1))
