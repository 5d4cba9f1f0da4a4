"""Training the plastic network on one step's images, and moving the model over to it."""

import copy
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.carrying import carry
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import Gaussians
from cilkit.papers.methods.anchor.measuring import measure
from cilkit.papers.methods.lesson import Lesson, Outcome
from cilkit.papers.training.extractors import TorchExtractor
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.loop import train

_MOST_SETTLED = 3  # each adds a pass to every prediction


def train_successor(backbone: Anchored, lesson: Lesson, distillation: float) -> Outcome:
    """Train a copy of the latest network to tell the lesson's classes apart, exemplars included.

    Beside the logits, its output layer must recover the earlier plastic network's features, with
    the weight `distillation`. The anchor stays as it is, so the first successor has no such duty.
    """
    teacher = backbone.plastic if distillation else None
    width = backbone.latest.width
    recovered = width if teacher else 0  # the first outputs, which come before the logits
    images = join(lesson.exemplars, lesson.images)
    classes, labels, counts = images.labels.unique(return_inverse=True, return_counts=True)
    # A class with few exemplars is expected to be rare, so the features need not say that it is.
    log_priors = counts.log().to(lesson.runtime.device) if lesson.exemplars else 0
    head = Linear(width)
    head.adopt(torch.eye(recovered, width), torch.zeros(recovered), added=len(classes))
    student = Learner(copy.deepcopy(backbone.latest), head, [Step([], lesson.step.method)])

    def loss(outputs: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
        learnt = functional.cross_entropy(outputs[:, recovered:] + log_priors, labels)
        if teacher is None:
            return learnt
        with torch.no_grad():
            wanted = teacher(batch).float()
        error = functional.mse_loss(outputs[:, :recovered], wanted)
        return learnt + distillation * error / (wanted.var(0).mean() + 1e-8)

    student.to(lesson.runtime.device)
    images = replace(images, labels=labels)
    return Outcome(student, train(student, images, loss, lesson.recipe, lesson.runtime))


class _BeforeAndAfter(TorchExtractor):
    """A model's features and then its successor's, from one reading of each image."""

    def __init__(self, previous: Learner, successor: Learner, runtime: Runtime) -> None:
        super().__init__(previous, runtime)
        self._successor = successor

    def __call__(self, images: ImageSet) -> Tensor:
        batch = images.load()
        before = self.learner.features(batch, self.runtime)
        after = self._successor.features(batch, self.runtime)
        return torch.cat([before, after], 1)


def move_to_successor(previous: Learner, trained: Outcome, lesson: Lesson) -> Outcome:
    """The model of the old and the new classes, on the frozen networks and the `trained` one."""
    backbone = previous.backbone
    assert isinstance(backbone, Anchored)
    plastic = trained.learner.backbone
    paired_width = backbone.width + plastic.width
    before_and_after = _BeforeAndAfter(previous, trained.learner, lesson.runtime)
    paired = measure(
        before_and_after,
        lesson.images,
        paired_width,
        backbone.anchor_width,
        slice(-plastic.width, None) if lesson.memory.memory else None,
    )

    witnesses = paired.statistics  # the images that show how the features changed
    if lesson.exemplars:
        witnesses = measure(before_and_after, lesson.exemplars, paired_width, 1).statistics
        witnesses.merge(paired.statistics)

    if lesson.exemplars and _should_settle(previous):
        successor = backbone.settling_for(plastic, len(previous.classes))
    else:
        successor = backbone.with_plastic(plastic)
    frozen_width = successor.width - plastic.width
    old_head = cast(Gaussians, previous.head)
    old_classes = carry(old_head.statistics, witnesses, frozen_width)
    head = Gaussians.of(old_classes, old_head.axes.clone(), old_head.options)
    head.to(lesson.runtime.device)
    frozen_columns = torch.arange(frozen_width)
    successors_columns = torch.arange(backbone.width, paired_width)
    new_classes = paired.statistics.columns(torch.cat([frozen_columns, successors_columns]))
    head.learn(new_classes, paired.examples)

    steps = [*previous.steps, lesson.step]
    learner = Learner(successor, head, steps)
    return Outcome(learner, trained.losses, {"trained": True}, features=paired.features)


def _should_settle(model: Learner) -> bool:
    """Whether the classes have doubled since a network was last frozen."""
    backbone = model.backbone
    assert isinstance(backbone, Anchored)
    if backbone.plastic is None or len(backbone.settled) >= _MOST_SETTLED:
        return False
    return len(model.classes) >= 2 * (backbone.settled_at or model.step_sizes[0])
