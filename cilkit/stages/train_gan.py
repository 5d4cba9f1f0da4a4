"""`cilkit train-gan`."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import torch

from cilkit.config import as_values
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.gan.grid import grid_png
from cilkit.gan.training import train
from cilkit.stages import settings
from cilkit.stages.job import Job, Work
from cilkit.stages.selection import Selection

log = logging.getLogger(__name__)


def train_gan(selection: Selection, job: Job) -> Path:
    work = Work("train-gan", job)
    recipe = settings.for_gan(job.preset, selection.data, job.overrides)
    catalog, classes = selection.training()
    if catalog.vector_width:
        raise InputError(f"{selection.data} holds vectors, and a GAN needs images. Give images.")
    catalog = selection.check(catalog)
    if finished := work.begin([], selection.request(None, catalog, classes)):
        return finished
    own_side = catalog.side or 32
    side = recipe.image_size or max(8, min(own_side, 64 if job.preset == "paper" else 32))

    images = catalog.images(classes, Preprocessing.square(side))
    if recipe.epochs:
        seen_a_step = recipe.batch_size * recipe.critic_steps
        recipe = replace(recipe, steps=math.ceil(recipe.epochs * len(images) / seen_a_step))
    generator, distances = train(images, side, recipe, work.runtime)
    samples = generator.images(torch.randn(100, recipe.latent, device=work.runtime.device))

    metrics = {"images": len(images), "distances": distances}
    manifest = {
        "kind": "gan",
        "classes": classes,
        "holds_real_images": False,
        **selection.record(None, catalog),
        **work.record(as_values(replace(recipe, image_size=side)), metrics),
    }
    picture = {"samples.png": grid_png(samples.split(10))}
    path = work.save(manifest, {"generator": generator.state_dict()}, picture)
    log.info("See what it draws in %s.", path / "samples.png")
    return path
