"""A classifier that was made elsewhere, split into a backbone and its output layer."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import torch
from torch import Tensor
from torch.nn.functional import linear

from cilkit.errors import InputError
from cilkit.features.downloads import explaining_failures
from cilkit.networks.backbones import Backbone, adapters, checks
from cilkit.networks.classifiers.base import Original, logit_error, trial_batch
from cilkit.networks.classifiers.names import class_names, read_names
from cilkit.networks.classifiers.weights_files import with_safetensors
from cilkit.settings.importing import Source, View

log = logging.getLogger(__name__)
_TOLERANCE = 1e-3  # as a share of the logits' size


@dataclass(frozen=True)
class Classifier:
    backbone: Backbone
    weight: Tensor  # (classes, features)
    bias: Tensor
    classes: list[str]
    logit_error: float  # against the source library, as a share of the logits' size


def load(source: Source, view: View) -> Classifier:
    """Load and check a classifier. One that cannot be used raises `InputError`."""
    given_names = read_names(source.names)
    reader = import_module(f"{__name__}.from_{source.library}")  # each library takes seconds
    with explaining_failures(source.name, "classifier"), _plain_checkpoint(source) as model:
        original: Original = reader.load(source, model, view)
    weight = original.layer.weight.detach().flatten(1).float().clone()
    bias = original.layer.bias
    bias = torch.zeros(len(weight)) if bias is None else bias.detach().float().clone()
    if len(weight) < 2:
        raise InputError(
            f"{source.name} has a single output, so it gives a score or a yes or no, and does not "
            "choose among classes. Import a classifier with an output for each class."
        )
    classes = class_names(source, len(weight), given_names, original.saved)

    backbone = original.backbone
    width = checks.measure_width(source.name, backbone)
    backbone.spec = {"name": source.name, "width": width, **backbone.spec, "mirror": False}
    error = _checked_error(source, original, weight, bias)
    log.info("Checked: it gives the same logits as its own library does.")
    kept = list(source.outputs or range(len(weight)))
    return Classifier(backbone, weight[kept], bias[kept], classes, error)


@contextmanager
def _plain_checkpoint(source: Source) -> Iterator[str]:
    """What the library is to load: the source's model, or a folder that stands for it."""
    if source.weights is None and source.library != "torchvision":
        with adapters.merged(source.model) as merged, with_safetensors(merged) as model:
            yield model
        return
    if source.weights and source.weights.with_name(adapters.SETTINGS).exists():
        raise InputError(
            f"An adapter lies beside {source.weights}, and --weights would not apply it. Import "
            "the folder with its config.json, or move the file to import it without the adapter."
        )
    yield source.model


@torch.no_grad()
def _checked_error(source: Source, original: Original, weight: Tensor, bias: Tensor) -> float:
    backbone = original.backbone
    batch = trial_batch(backbone)
    features = backbone.describe(batch)
    theirs = original.logits(backbone.standardise(batch))
    if not theirs.isfinite().all():
        raise InputError(
            f"{source.name} gives logits that are not finite, so its weights are damaged. "
            "Give another checkpoint."
        )
    fits = features.shape[1] == weight.shape[1]
    error = logit_error(linear(features, weight, bias), theirs) if fits else float("inf")
    if not error <= _TOLERANCE:
        raise InputError(
            f"The logits of {source.name} do not come from one linear layer on its features, as "
            "happens with the two heads of a distilled model. Import another checkpoint."
        )
    return error
