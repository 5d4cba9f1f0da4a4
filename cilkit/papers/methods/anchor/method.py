"""The life of the method `anchor`."""

import copy
import logging
from dataclasses import replace

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, listing
from cilkit.networks.backbones import Backbone
from cilkit.networks.imported.head import Imported
from cilkit.networks.tensors import load_tensors
from cilkit.papers.calibration import combined
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner
from cilkit.papers.methods.anchor import converting, plastic
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import Gaussians
from cilkit.papers.methods.anchor.start import START, absorb, memory_to_describe
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.kept_files import EXEMPLARS, Files
from cilkit.papers.methods.lesson import Lesson, MemoryNeed, Outcome, Request
from cilkit.papers.methods.summarising import choose_exemplars
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.passes import extract
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import settings
from cilkit.storage.artifact import Artifact
from cilkit.storage.manifest import ModelRecord

log = logging.getLogger(__name__)
# With fewer, training gains little, and the images say too little of how the old classes moved.
_FEWEST_CLASSES_TO_TRAIN = 5


@settings
class Anchor(Method):
    presets = MethodPresets(fast={"lr": 0.04})
    unbiased = True
    measures_every_class = True
    head = Gaussians
    kept_files = (EXEMPLARS,)
    files_it_reads = (EXEMPLARS.name, START.name)

    distillation: NonNegativeFloat = 0.5
    train_from: PositiveInt = 1000  # with fewer images, a step only measures its classes

    def check(self, request: Request) -> None:
        parent = request.parent
        if parent.model.head_name == Imported.name:
            raise InputError(
                f"anchor needs statistics of every old class, and {parent.path} was imported. "
                "Use learn, --method lwf, or --method wu with --replay."
            )
        is_anchored = parent.model.head_name == Gaussians.name
        counts = (Anchor if is_anchored else Method).stored_statistics(parent).counts.tolist()
        lost = [name for name, count in zip(parent.classes, counts, strict=True) if not count]
        if lost:
            raise InputError(
                f"anchor needs statistics of every old class, and the last step of {parent.path} "
                f"saw no image of {listing(lost)}. Start from an earlier model, or use "
                "--method lwf."
            )

    def memory_need(self, backbone: Backbone, classes: int, images: int) -> MemoryNeed:
        return memory_to_describe(backbone, classes, images)

    def prepare(self, stored: Learner, parent: Artifact) -> Learner:
        if isinstance(stored.backbone, Anchored):
            return stored
        return converting.anchored(stored, parent)

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        backbone = previous.backbone
        assert isinstance(backbone, Anchored)
        if backbone.preprocessing and self._is_large_enough(lesson.all_images):
            trained = plastic.train_successor(backbone, lesson, self.distillation)
            return plastic.move_to_successor(previous, trained, lesson)

        log.log(
            logging.WARNING if lesson.recipe_is_users else logging.INFO,
            "This step is too small for training to help, so anchor only measures its classes "
            "and no training setting applies. See train_from in docs/anchor.md.",
        )
        if lesson.memory.memory:
            log.warning(
                "Steps like this one gain nothing from exemplars, and the new model will hold "
                "real images all the same. Give --memory 0 to keep none."
            )
        learner = Learner(backbone, copy.deepcopy(previous.head), [*previous.steps, lesson.step])
        features = absorb(learner, lesson.images, lesson.runtime, bool(lesson.memory.memory))
        return Outcome(learner, losses=[], metrics={"trained": False}, features=features)

    def finish(self, previous: Learner, lesson: Lesson, outcome: Outcome) -> Files:
        """The statistics are in the head, so only exemplars need a file."""
        learner = outcome.learner
        _learn_probes(learner, previous, lesson)
        if not lesson.memory.memory:
            return {}
        features = [
            *_latest_features(learner, lesson.exemplars, lesson),
            *outcome.features,
            *_latest_features(learner, lesson.probes, lesson),
        ]
        images = join(lesson.exemplars, lesson.images, lesson.probes)
        earlier = len(lesson.exemplars or ())
        return choose_exemplars(learner, images, features, lesson.memory, lesson.runtime, earlier)

    @classmethod
    def restore_backbone(
        cls, model: ModelRecord, preprocessing: Preprocessing | None, weights: dict[str, Tensor]
    ) -> Backbone | None:
        if "anchor" not in model.backbone:
            return None
        return Anchored.restore(model.backbone, preprocessing, weights)

    @classmethod
    def stored_statistics(cls, model: Artifact) -> ClassStatistics:
        return START.head(load_tensors(model, "head")).statistics

    @classmethod
    def hand_over(cls, learner: Learner) -> Learner:
        log.warning(
            "This method trains one network, so the anchor and its statistics are left behind."
        )
        return converting.single_network(learner)

    def _is_large_enough(self, images: ImageSet) -> bool:
        classes = len(images.labels.unique())
        return len(images) >= self.train_from and classes >= _FEWEST_CLASSES_TO_TRAIN


def _learn_probes(learner: Learner, previous: Learner, lesson: Lesson) -> None:
    """Add the probes to their classes too, and settle the confidence."""
    measured = learner.confidence if lesson.probes else None
    probed_classes = 0
    if lesson.probes:
        probed_classes = len(lesson.probes.labels.unique())
        absorb(learner, lesson.probes, lesson.runtime)

    earlier = previous.confidence
    if earlier is not None and learner.backbone is previous.backbone:
        earlier = earlier.with_records(previous.head)
    elif earlier is not None:
        # Training changed the features, and records hold only for those that they were taken on.
        earlier = replace(earlier, records=None)
        measured = replace(measured, records=None) if measured else None
    settled = combined(learner.head, earlier, measured, learner.old_count, probed_classes)
    if settled and measured:  # only the latest probes were scored against all of the classes
        settled = replace(settled, temperature=measured.temperature)
    learner.confidence = settled


def _latest_features(learner: Learner, images: ImageSet | None, lesson: Lesson) -> list[Tensor]:
    """The images' features by the network that was trained last, in batches."""
    if not images:
        return []
    assert isinstance(learner.backbone, Anchored)
    columns = learner.backbone.latest_columns
    batches = extract(extractor_for(learner, lesson.runtime), images, "Choosing exemplars")
    return [batch.features[:, columns].cpu().clone() for batch in batches]
