"""What the stages that make a trained classifier share."""

import logging

import torch
from torch import Tensor

from cilkit import backbones, exemplars
from cilkit.backbones import Anchored, Backbone
from cilkit.confidence import Confidence
from cilkit.config import Memory, Network
from cilkit.data.catalog import Catalog
from cilkit.data.images import ImageSet, join
from cilkit.errors import InputError
from cilkit.heads import ExemplarMeans, Gaussians
from cilkit.heads.statistics import ClassStatistics
from cilkit.learner import Learner
from cilkit.runtime import Runtime
from cilkit.summary import summarise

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
    for_anchor: bool = False,
) -> dict[str, dict[str, Tensor]]:
    """What outlives the images: class statistics, and exemplars if asked for.

    `for_anchor` adds the fuller statistics that the method `anchor` starts from.
    """
    in_head = isinstance(learner.head, Gaussians)
    if in_head and not memory.memory:
        return {}
    images, width = join(earlier, new), learner.backbone.width
    reader = Learner(Anchored(learner.backbone, True), learner.head) if for_anchor else learner
    batches: list[Tensor] = []

    def describe(batch: Tensor) -> Tensor:
        features = reader.features(batch, runtime)
        if memory.memory:
            batches.append(features[:, -width:].cpu().clone())
        return features

    statistics = ClassStatistics(reader.backbone.width)
    statistics.make_room(len(learner.classes))
    example_width = reader.backbone.width * for_anchor
    summary = summarise(
        images, describe, statistics, example_width, learner.batch_size, runtime, batches
    )
    if replay:  # generated images stand in only where a class has no real ones
        stand_ins = replay[statistics.counts[replay.labels] == 0]
        for batch, labels in learner.embed(stand_ins, runtime, "Summarising replay"):
            statistics.add(batch.cpu(), labels.cpu())
    extras = {} if in_head else {"statistics": statistics.columns(slice(-width, None)).tensors()}
    if for_anchor:
        gaussians = Gaussians(reader.backbone.width)
        gaussians.learn(statistics, summary.examples)
        extras["anchor"] = gaussians.tensors()
    if memory.memory:
        kept = len(images) - len(new)
        extras["exemplars"] = _exemplars(learner, images, torch.cat(batches), memory, kept, runtime)
    return extras


def _exemplars(
    learner: Learner, images: ImageSet, features: Tensor, memory: Memory, old: int, runtime: Runtime
) -> dict[str, Tensor]:
    per_class = exemplars.quota(memory, len(learner.classes), len(images))
    keep = exemplars.select(images, features, per_class, memory, old)
    kept = images[keep]
    log.info("Keeping %d real images as exemplars.", len(kept))
    if isinstance(learner.head, ExemplarMeans):
        learner.head.update(features[keep].to(runtime.device), kept.labels.to(runtime.device))
    pixels = torch.cat([batch.load() for batch in kept.batches(256)])
    return {"images": pixels, "labels": kept.labels}
