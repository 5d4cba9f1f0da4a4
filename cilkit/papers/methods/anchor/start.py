"""What `anchor` starts from, which is measured while a model's images are all still there."""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Confidence
from cilkit.papers.learner import Learner
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import Gaussians
from cilkit.papers.methods.anchor.measuring import measure
from cilkit.papers.methods.kept_files import STATISTICS, Files, KeptFile, Tensors
from cilkit.papers.methods.lesson import Lesson, MemoryNeed
from cilkit.papers.methods.summarising import choose_exemplars
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.probes import calibrate


class _Start(KeptFile):
    """The state of a head `Gaussians` on the network's several levels, and its confidence."""

    name = "anchor"

    def tensors(self, head: Gaussians, confidence: Confidence | None) -> Tensors:
        tensors = head.state_dict()
        if confidence:
            numbers = [confidence.temperature, confidence.threshold, confidence.images]
            tensors["confidence"] = torch.tensor(numbers, dtype=torch.float64)
        return tensors

    def head(self, tensors: Tensors) -> Gaussians:
        head = Gaussians(0)
        head.load_state_dict(tensors)
        return head

    def confidence(self, tensors: Tensors) -> Confidence | None:
        if "confidence" not in tensors:
            return None
        temperature, threshold, images = tensors["confidence"].tolist()
        return Confidence(temperature, threshold, int(images))

    def keep(self, tensors: Tensors, classes: Tensor) -> Tensors:
        head = self.head(tensors)
        head.keep(classes)
        return tensors | head.state_dict()

    def exposures(self, tensors: Tensors) -> Iterator[Exposure]:
        return self.head(tensors).exposures()


START = _Start()


def absorb(
    learner: Learner, images: ImageSet, runtime: Runtime, keep_features: bool = False
) -> list[Tensor]:
    """Add images to an anchored model's classes, with its networks as they are.

    With `keep_features`, it returns the latest network's features of the images, in batches.
    """
    backbone = learner.backbone
    assert isinstance(backbone, Anchored)
    measured = measure(
        extractor_for(learner, runtime),
        images,
        backbone.width,
        backbone.anchor_width,
        backbone.latest_columns if keep_features else None,
    )
    cast(Gaussians, learner.head).learn(measured.statistics, measured.examples)
    return measured.features


def describe_every_class(classifier: Learner, lesson: Lesson) -> Files:
    """The kept files of a model that has just been trained on all of its classes' images."""
    runtime = lesson.runtime
    backbone = Anchored(classifier.backbone, levels=True)
    head = Gaussians(backbone.width)
    anchored = Learner(backbone, head, classifier.steps).to(runtime.device)

    keep_features = bool(lesson.memory.memory)
    trained_on = join(lesson.exemplars, lesson.images)
    features = absorb(anchored, trained_on, runtime, keep_features)
    calibrate(anchored, lesson.probes, runtime)
    if lesson.probes:
        features += absorb(anchored, lesson.probes, runtime, keep_features)

    images = join(trained_on, lesson.probes)
    return {
        STATISTICS.name: head.statistics.columns(backbone.latest_columns).tensors(),
        START.name: START.tensors(head, anchored.confidence),
        **choose_exemplars(classifier, images, features, lesson.memory, runtime),
    }


def memory_to_describe(backbone: Backbone, classes: int, images: int) -> MemoryNeed:
    if not isinstance(backbone, Anchored):
        backbone = Anchored(backbone, levels=True)
    return MemoryNeed(
        what=f"Describing {classes:,} classes for anchor",
        size=Gaussians.working_bytes(classes, backbone.width, images),
        remedy="Use fewer classes, or slda-stream, which keeps one vector a class.",
    )
