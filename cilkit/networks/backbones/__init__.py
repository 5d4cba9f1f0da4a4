"""Backbones by name. `cilkit.settings.backbones` declares the families that they come in."""

from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from typing import cast

from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.features.downloads import explaining_failures
from cilkit.networks.backbones import adapters, checks, vectors
from cilkit.networks.backbones.base import Backbone, FamilyModule, Spec
from cilkit.networks.backbones.scratch import SCRATCH
from cilkit.settings.backbones import Family, check_name, family_of
from cilkit.settings.schemas import Network

__all__ = ["SCRATCH", "Backbone", "check_name", "create", "for_vectors", "restore", "untrained"]


def for_vectors(width: int) -> Backbone:
    """The backbone for data that is ready vectors of this width."""
    return vectors.create("none", Network(backbone="none"), width)


def create(network: Network, data_side: int) -> Backbone:
    """A backbone for images, before any learning. `data_side` is the size that they come in.

    A pretrained one is downloaded if need be. One that cannot be used raises `InputError`.
    """
    name = network.backbone
    check_name(name)
    backbone = _create_in_family(network, data_side)
    assert backbone.preprocessing is not None
    backbone.preprocessing = backbone.preprocessing.with_options(
        fit=network.fit, pixel_range=network.pixel_range, ground=network.ground
    )
    width = checks.measure_width(name, backbone)
    backbone.spec = {"name": name, "width": width, **backbone.spec, "mirror": network.mirror}
    return backbone


def untrained(like: Backbone) -> Backbone:
    """The same backbone as it was before any learning, for images that were read for `like`."""
    preprocessing = like.preprocessing
    if preprocessing is None:
        return like
    height, width = preprocessing.size
    network = Network(
        backbone=like.spec["name"],
        image_size=height if height == width else None,
        fit="crop",  # any: it is replaced below, and the backbone's own need not be checked
        mirror=like.spec.get("mirror", False),
    )
    fresh = create(network, height)
    own = fresh.preprocessing
    assert own is not None
    fresh.preprocessing = replace(preprocessing, mean=own.mean, std=own.std)
    return fresh


def restore(
    spec: Spec, preprocessing: Preprocessing | None, weights: dict[str, Tensor]
) -> Backbone:
    """A stored backbone, from its `spec`, `preprocessing` and `weights()`. It works offline."""
    return _module(family_of(spec["name"])).restore(spec, preprocessing, weights)


def _module(family: Family) -> FamilyModule:
    """Imported on use, because each library takes seconds to load."""
    return cast(FamilyModule, import_module(family.module))


def _create_in_family(network: Network, data_side: int) -> Backbone:
    family = family_of(network.backbone)
    module = _module(family)
    model = family.model_name(network.backbone)
    with (
        explaining_failures(network.backbone, "backbone") if family.pretrained else nullcontext(),
        adapters.merged(model) if family.pattern else nullcontext(model) as plain,
    ):
        return module.create(plain, network, data_side)
