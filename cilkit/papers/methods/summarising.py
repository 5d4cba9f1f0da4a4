"""What outlives a step's images: class statistics, and exemplars if they are asked for."""

import logging

import torch
from torch import Tensor

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner
from cilkit.papers.methods.kept_files import EXEMPLARS, STATISTICS, Files
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.training import exemplars
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.passes import extract
from cilkit.settings.schemas import Memory

log = logging.getLogger(__name__)


def statistics_and_exemplars(
    learner: Learner, lesson: Lesson, carried: ClassStatistics | None
) -> Files:
    """Measure the earlier exemplars and the step's images with the newly trained backbone."""
    extractor = extractor_for(learner, lesson.runtime)
    images = join(lesson.exemplars, lesson.all_images)
    statistics = ClassStatistics(learner.backbone.width)
    statistics.grow(len(learner.classes))
    features: list[Tensor] = []
    for batch in extract(extractor, images, "Summarising classes", [statistics, features]):
        statistics.add(batch.features.cpu(), batch.labels.cpu())
        if lesson.memory.memory:
            features.append(batch.features.cpu())

    if carried is not None:
        statistics.merge(carried)
    if lesson.replay:  # generated images stand in only where a class has nothing better
        stand_ins = lesson.replay[statistics.counts[lesson.replay.labels] == 0]
        for batch in extract(extractor, stand_ins, "Summarising replay"):
            statistics.add(batch.features.cpu(), batch.labels.cpu())

    earlier = len(lesson.exemplars or ())
    kept = choose_exemplars(learner, images, features, lesson.memory, lesson.runtime, earlier)
    return {STATISTICS.name: statistics.tensors(), **kept}


def choose_exemplars(
    learner: Learner,
    images: ImageSet,
    features: list[Tensor],
    memory: Memory,
    runtime: Runtime,
    earlier: int = 0,
) -> Files:
    """The exemplars' file, or no file if `memory` is 0.

    `features` are the images' own, in batches. The first `earlier` images are exemplars already.
    """
    if not memory.memory:
        return {}
    all_features = torch.cat(features)
    per_class = exemplars.quota(memory, len(learner.classes), len(images))
    positions = exemplars.select(images, all_features, per_class, memory, earlier)
    kept = images[positions]
    log.info("Keeping %d real images as exemplars.", len(kept))
    device = runtime.device
    learner.head.see_exemplars(all_features[positions].to(device), kept.labels.to(device))
    return {EXEMPLARS.name: {"images": kept.gathered(torch.device("cpu")), "labels": kept.labels}}
