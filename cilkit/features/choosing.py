"""Which extractor a model gets: ONNX in 8 bits where that is right, and else one of torch's."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import CDLL
from typing import Literal

import numpy as np
import safetensors.numpy

from cilkit import plugins
from cilkit.data.preprocessing import Preprocessing
from cilkit.features import checkpoints
from cilkit.features.downloads import explaining_failures
from cilkit.features.engine import ENGINE, recorded_fingerprint
from cilkit.features.extractor import Extractor
from cilkit.features.int8 import Int8Extractor, design_of
from cilkit.features.vectors import VectorExtractor
from cilkit.runtime import ranks
from cilkit.settings.backbones import ALIASES, family_of
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network, Seed, build, settings
from cilkit.storage.artifact import Artifact

_NVIDIA_DRIVERS = ("libcuda.so.1", "nvcuda.dll")


@settings
class _Request:
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    seed: Seed


def may_quantise(device: str, precision: str, seed: int) -> bool:
    """Check the request, and tell whether it asks for no precision and for no GPU."""
    build(_Request, {"precision": precision, "seed": seed})
    return precision == "auto" and device in ("auto", "cpu")


def new_extractor(network: Network, options: RunOptions, data_side: int = 32) -> Extractor:
    """For a new model on a pretrained backbone. `data_side` is the size that its images come in."""
    name = network.backbone
    family_of(name)  # a mistyped name is no reason to install torch
    what = _option_that_needs_torch(options)
    if name not in ALIASES:
        what = f"The backbone {name}"
    elif network.mirror:
        what = "The setting mirror"
    elif what is None and options.device == "auto" and _has_gpu():
        what = "A GPU"
    if what is not None:
        create = plugins.with_torch("cilkit.networks.extractor:new_extractor", what)
        return create(network, options, data_side)

    ranks.agree(ENGINE, "GPU, precision or torch")
    checkpoints.announce(name)
    with explaining_failures(name, "backbone"):
        spec, preprocessing, tower = checkpoints.read_alias(network)
    return Int8Extractor(spec, preprocessing, tower, tower.parameters)


def for_vectors(width: int) -> Extractor:
    return VectorExtractor(width)


def stored_extractor(artifact: Artifact, options: RunOptions) -> Extractor:
    """A model keeps the arithmetic that it began with, unless the options ask for another."""
    model = artifact.model
    what = _option_that_needs_torch(options)
    is_on_cpu = options.device in ("auto", "cpu")
    if is_on_cpu and model.backbone == {"name": "none", "width": model.width}:
        return for_vectors(model.width)
    fingerprint = recorded_fingerprint(model)
    if fingerprint is None:
        what = f"{artifact.path} has not learnt in int8 on best or fast, so it"
    if what is not None:
        return plugins.with_torch("cilkit.papers.store:torch_extractor", what)(artifact, options)

    ranks.agree(ENGINE, "GPU, precision or torch")
    assert model.preprocessing is not None
    preprocessing = Preprocessing.from_json(model.preprocessing)
    file = artifact.file("backbone")
    return Int8Extractor(model.backbone, preprocessing, file, model.parameters or 0, fingerprint)


def same_backbone(one: Extractor, other: Extractor) -> bool:
    """Whether they are one network, which sees images in one way, in whatever precision."""
    if one.identity.backbone == other.identity.backbone:
        return True
    # The fingerprint of `best` or `fast` depends on whether torch or NumPy read the checkpoint.
    return (
        all("readouts" in extractor.spec for extractor in (one, other))
        and design_of(one.spec) == design_of(other.spec)
        and _on_white(one) == _on_white(other)
        and checkpoints.same_weights(tensors_of(one), tensors_of(other))
    )


def _on_white(extractor: Extractor) -> Preprocessing | None:
    """Grounds differ only for a picture that white would hide, so they need not agree."""
    return extractor.preprocessing and extractor.preprocessing.with_options(ground="white")


def tensors_of(extractor: Extractor) -> Mapping[str, np.ndarray]:
    content = extractor.weights()
    if isinstance(content, Mapping):
        return content
    return safetensors.numpy.load(content) if isinstance(content, bytes) else content.tensors()


def _option_that_needs_torch(options: RunOptions) -> str | None:
    if may_quantise(options.device, options.precision, options.seed):
        return None
    if options.precision != "auto":
        return f"--precision {options.precision}"
    return f"--device {options.device}"


def _has_gpu() -> bool:
    """Importing torch takes seconds, so it is asked only where there is a driver."""
    has_driver = plugins.has_torch() and any(map(_can_load, _NVIDIA_DRIVERS))
    return has_driver and bool(plugins.with_torch("torch.cuda:is_available", "A GPU")())


def _can_load(library: str) -> bool:
    try:
        CDLL(library)
    except OSError:
        return False
    return True
