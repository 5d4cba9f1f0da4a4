"""What the stages that make a trained classifier share."""

import logging

import torch
from torch import Tensor

from cilkit import backbones, exemplars
from cilkit.backbones import Backbone
from cilkit.confidence import Confidence
from cilkit.config import Memory, Network
from cilkit.data.catalog import Catalog
from cilkit.data.images import ImageSet, join
from cilkit.errors import InputError
from cilkit.heads import ExemplarMeans
from cilkit.heads.statistics import ClassStatistics
from cilkit.learner import Learner
from cilkit.runtime import Runtime

log = logging.getLogger(__name__)


def new_backbone(network: Network, catalog: Catalog, named_by_user: bool) -> Backbone:
    if catalog.vector_width is None:
        return backbones.create(network, catalog.side or 32)
    if named_by_user:
        raise InputError(f"{catalog.name} holds ready vectors, which need no backbone. Drop it.")
    return backbones.for_vectors(catalog.vector_width)


def check_memory(memory: Memory, classes: int) -> None:
    if memory.memory != "all" and 0 < memory.memory < classes:
        raise InputError(
            f"A memory of {memory.memory} is less than one image for each of {classes} classes. "
            f"Give --memory {classes} or more, or --memory 0."
        )


def calibrate(learner: Learner, probes: ImageSet | None, runtime: Runtime) -> None:
    if probes:
        batches = learner.embed(probes, runtime, "Calibrating")
        learner.confidence = Confidence.fit(learner.probe(*batch) for batch in batches)


def consolidate(
    learner: Learner,
    earlier: ImageSet | None,
    new: ImageSet,
    memory: Memory,
    runtime: Runtime,
    replay: ImageSet | None = None,
) -> dict[str, dict[str, Tensor]]:
    """What outlives the images: class statistics for `slda-stream`, and exemplars if asked for."""
    images, statistics = join(earlier, new), ClassStatistics(learner.backbone.width)
    statistics.make_room(len(learner.classes))
    batches: list[Tensor] = []
    state = statistics, batches
    for batch, labels in learner.embed_resumably(images, runtime, "Summarising classes", state):
        statistics.add(batch.cpu(), labels.cpu())
        if memory.memory:
            batches.append(batch.cpu())
    if replay:  # generated images stand in only where a class has no real ones
        stand_ins = replay[statistics.counts[replay.labels] == 0]
        for batch, labels in learner.embed(stand_ins, runtime, "Summarising replay"):
            statistics.add(batch.cpu(), labels.cpu())
    extras = {"statistics": statistics.tensors()}
    if memory.memory:
        features = torch.cat(batches)
        per_class = exemplars.quota(memory, len(learner.classes), len(images))
        keep = exemplars.select(images, features, per_class, memory, len(images) - len(new))
        kept = images[keep]
        pixels = torch.cat([batch.load() for batch in kept.batches(256)])
        extras["exemplars"] = {"images": pixels, "labels": kept.labels}
        log.info("Keeping %d real images as exemplars.", len(kept))
        if isinstance(learner.head, ExemplarMeans):
            learner.head.update(features[keep].to(runtime.device), kept.labels.to(runtime.device))
    return extras
