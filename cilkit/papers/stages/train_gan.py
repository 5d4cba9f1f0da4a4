"""`cilkit train-gan`."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import torch

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.model.backbone_rules import check_input
from cilkit.networks.tensors import as_arrays
from cilkit.papers import resolve
from cilkit.papers.gan.grid import grid_png
from cilkit.papers.gan.guidance import Guide
from cilkit.papers.gan.training import train
from cilkit.papers.stages.imported import load_classifier, open_classifier
from cilkit.papers.stages.work import Work
from cilkit.papers.training.images import images_of
from cilkit.settings import presets
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import GanRecipe, as_values
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import Manifest

log = logging.getLogger(__name__)
_GRID_SIDE = 10


def train_gan(data: DataChoice, job: RunOptions, guide: Path | None = None) -> Path:
    """Train a generator, steered by the classifier `guide` if given, and return its folder."""
    work = Work("train-gan", job)
    recipe = resolve.for_gan(job.preset, data.data, job.overrides, guided=guide is not None)
    parent = open_classifier(guide) if guide else None
    catalog, classes = data.training(parent, for_classifier=False)
    if catalog.vector_width:
        raise InputError(f"{data.data} holds vectors, and a GAN needs images. Give images.")
    if parent:
        _check_guide(parent, classes)
        recipe = _with_view_of(parent, recipe)
    catalog = data.check(catalog)
    if finished := work.begin([parent] if parent else [], data.request(parent, catalog, classes)):
        return finished

    side = recipe.image_size or max(
        8, min(catalog.side or 32, presets.largest_gan_side(job.preset))
    )
    recipe = replace(recipe, image_size=side)
    view = Preprocessing.square(side).with_options(recipe.fit, recipe.pixel_range)
    images = images_of(catalog, classes, view)
    if recipe.epochs:
        images_a_step = recipe.batch_size * recipe.critic_steps
        recipe = replace(recipe, steps=math.ceil(recipe.epochs * len(images) / images_a_step))
    steering = Guide(load_classifier(parent, work.runtime), classes) if parent else None
    generator, distances = train(images, side, recipe, work.runtime, steering)

    manifest = Manifest(
        kind="gan",
        classes=classes,
        run=work.record(as_values(recipe), {"images": len(images), "distances": distances}),
        data=data.record_alone(parent, catalog),
        guided=parent is not None,
    )
    latents = torch.randn(_GRID_SIDE**2, generator.latent, device=work.runtime.device)
    picture = grid_png(generator.images(latents).split(_GRID_SIDE))
    weights = as_arrays(generator.state_dict())
    path = work.save(manifest, {"generator": weights}, {"samples.png": picture})
    log.info("See what it draws in %s.", path / "samples.png")
    return path


def _with_view_of(guide: Artifact, recipe: GanRecipe) -> GanRecipe:
    """The guide judges the generator's images, so both must see real ones in the same way."""
    stored = guide.model.preprocessing or {}
    own = Preprocessing.from_json(stored)
    if own.with_options(recipe.fit, recipe.pixel_range) != own:
        raise InputError(
            f"The guide {guide.path} has another --fit or --pixel-range. Drop those flags."
        )
    return replace(recipe, fit=recipe.fit or stored.get("fit"), pixel_range=own.pixel_range)


def _check_guide(guide: Artifact, chosen: list[str]) -> None:
    check_input(guide, None)
    if unknown := sorted(set(chosen).difference(guide.classes)):
        raise InputError(
            f"The guide {guide.path} does not know {listing(unknown)}. Choose among its classes "
            "with --classes or --class."
        )
