"""An imported classifier's preprocessing: the flags, then the checkpoint, then a stated guess."""

import logging
import statistics
from collections.abc import Collection
from dataclasses import replace

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.networks.backbones import checks
from cilkit.networks.backbones.base import Backbone
from cilkit.settings.importing import View

log = logging.getLogger(__name__)
ESSENTIAL = ("image_size", "mean", "std")  # with one of these wrong, every answer suffers


def settled(
    name: str, usual: Preprocessing, view: View, recorded: Collection[str], grey: bool
) -> Preprocessing:
    """`usual` with the flags applied. Of `View`'s keys, the checkpoint vouches for `recorded`."""
    preprocessing = with_view(usual, view)
    if grey:
        if any(len(set(given)) > 1 for given in (view.mean, view.std) if given):
            raise InputError(f"{name} takes grey images. Give one number for --mean and --std.")
        mean, std = _for_grey(preprocessing.mean), _for_grey(preprocessing.std)
        if (mean, std) != (preprocessing.mean, preprocessing.std):
            recorded = set(recorded) - {"mean", "std"}  # those are of its colour ancestor
        preprocessing = replace(preprocessing, mean=mean, std=std)
        log.info("%s takes one channel, so photos are made grey.", name)
    known = {*recorded, *(key for key, value in vars(view).items() if value is not None)}
    if guessed := [key for key in ESSENTIAL if key not in known]:
        log.warning(
            "%s does not record its preprocessing, so cilkit assumes what is usual for the "
            "architecture: %s. If it was trained otherwise, its answers will be worse: import it "
            "again with %s.",
            name,
            as_flags(preprocessing),
            ", ".join(f"--{key.replace('_', '-')}" for key in guessed),
        )
    else:
        log.info("Preprocessing: %s.", as_flags(preprocessing))
    return preprocessing


def _for_grey(channels: tuple[float, ...]) -> tuple[float, ...]:
    """The mean of the channels' values, as timm's loader takes it."""
    return (statistics.mean(channels),) * 3


def with_view(own: Preprocessing, view: View) -> Preprocessing:
    changed = own.at(view.image_size) if view.image_size else own
    changed = changed.with_options(view.fit, view.pixel_range)
    if view.resize:
        if view.resize < max(changed.size) or view.fit == "pad":
            raise InputError(
                f"--resize {view.resize} leaves no centre of {max(changed.size)} pixels to cut "
                "out. Give --image-size or more, and no --fit pad."
            )
        changed = replace(changed, resize=(view.resize,) * len(changed.resize))
    return replace(
        changed,
        interpolation=view.interpolation or changed.interpolation,
        mean=view.mean or changed.mean,
        std=view.std or changed.std,
    )


def as_flags(preprocessing: Preprocessing) -> str:
    mean = ",".join(f"{value:.4g}" for value in preprocessing.mean)
    std = ",".join(f"{value:.4g}" for value in preprocessing.std)
    size = "×".join(map(str, dict.fromkeys(preprocessing.size)))
    return (
        f"--image-size {size} --resize {max(preprocessing.resize)} "
        f"--fit {preprocessing.effective_fit} --interpolation {preprocessing.interpolation} "
        f"--mean {mean} --std {std}"
    )


def check_against_library(
    name: str, backbone: Backbone, own: Preprocessing, view: View, theirs: checks.LibraryTransform
) -> None:
    """Refuse unless our reading of the checkpoint's `own` preprocessing is its library's.

    `theirs` is for colour images, even if the network is not.
    """
    unchanged = type(backbone)(backbone.network, {**backbone.spec, "grey": False}, own)
    checks.check_preprocessing(name, unchanged, theirs, view.fit)
