"""A model as one network and one linear layer, which is all that a checkpoint can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import linear

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import ExportError, InputError
from cilkit.model.head import Head
from cilkit.model.model import Model
from cilkit.networks.backbones import Backbone, checks
from cilkit.networks.classifiers.base import logit_error, trial_batch
from cilkit.networks.extractor import TorchExtractor

TOLERANCE = 2e-3  # as a share of the logits' size
_LINEAR_TOLERANCE = 1e-4


class NoCheckpoint(Exception):
    """The model has no such form. The text goes on from the model's name."""


@dataclass(frozen=True)
class Plain:
    backbone: Backbone
    preprocessing: Preprocessing
    weight: Tensor  # with β and the calibration folded in
    bias: Tensor
    classes: list[str]

    @property
    def channels(self) -> int:
        return 1 if self.backbone.spec.get("grey") else 3

    @classmethod
    def of(cls, model: Model) -> "Plain":
        """The model must have been loaded in fp32, which puts its network in torch."""
        preprocessing = model.extractor.preprocessing
        if preprocessing is None:
            raise NoCheckpoint("takes vectors, and has no network")
        backbone = cast(TorchExtractor, model.extractor).backbone
        if "anchor" in backbone.spec:
            raise NoCheckpoint("has the method anchor's two networks")
        if "readouts" in backbone.spec:
            raise NoCheckpoint("takes its features from several blocks of its network")
        if len(model.classes) < 2:
            raise NoCheckpoint("has one class, which the libraries would read as a yes or no")
        weight, bias = _linear_layer(backbone, model.state.head)
        if backbone.spec.get("mirror"):
            raise NoCheckpoint("scores each image together with its mirror image (mirror: true)")
        if preprocessing.fit == "pad" or preprocessing.pixel_range:
            raise NoCheckpoint("reads images with --fit pad or --pixel-range, as no library does")
        return cls(backbone, preprocessing, weight, bias, model.classes)

    @torch.no_grad()
    def checked_error(
        self, logits: Callable[[Tensor], Tensor], transform: checks.LibraryTransform
    ) -> float:
        """How far a loaded checkpoint's `logits` lie from ours. Its `transform` must match."""
        mode = "L" if self.channels == 1 else "RGB"
        try:
            checks.check_preprocessing(
                "it", self.backbone, lambda image: transform(image.convert(mode)), fit=None
            )
        except InputError:
            raise ExportError("The library would prepare images in another way.") from None
        batch = trial_batch(self.backbone)
        ours = linear(self.backbone.describe(batch), self.weight, self.bias)
        error = logit_error(logits(self.backbone.standardise(batch)), ours)
        if not error <= TOLERANCE:  # so that NaN fails too
            raise ExportError(f"The library's logits differ from the model's by {error:.2%}.")
        return error


@torch.no_grad()
def _linear_layer(backbone: Backbone, head: Head) -> tuple[Tensor, Tensor]:
    """Read the layer off the head's own scores, so that any linear head will do."""

    def logits(features: Tensor) -> Tensor:
        return torch.from_numpy(head.answer(features.numpy()).logits)

    features = backbone.describe(trial_batch(backbone))
    reach = features.norm(dim=1).mean().clamp(min=1)  # long steps keep rounding errors small
    steps = reach * torch.eye(backbone.width)
    weight = ((logits(steps) - logits(-steps)) / (2 * reach)).T.contiguous()
    bias = logits(torch.zeros(1, backbone.width))[0]
    features = torch.cat([features, -features, 3 * features])
    if not logit_error(linear(features, weight, bias), logits(features)) <= _LINEAR_TOLERANCE:
        raise NoCheckpoint(f"has the head {head.name}, which is not a linear layer")
    return weight, bias
