"""iCaRL (Rebuffi et al. 2017): a sigmoid loss, and prediction by the nearest mean of exemplars."""

from typing import ClassVar

from torch import Tensor

from cilkit.errors import InputError
from cilkit.papers.heads.exemplar_means import ExemplarMeans
from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method, Needs, teacher
from cilkit.papers.methods.lesson import Lesson, Outcome, Request
from cilkit.papers.training.images import join
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import sigmoid_loss
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import Values, settings


@settings
class Icarl(Method):
    needs = Needs(exemplars=True)
    head = ExemplarMeans
    first_step: ClassVar[Values] = {"loss": "sigmoid"}
    presets = MethodPresets(
        paper={"lr": 2.0, "decay": 0.2, "weight_decay": 1e-5},  # its authors' own schedule
        # The sigmoid loss is a mean over classes, so its gradients are that much smaller.
        fast={"head_lr": 12, "weight_decay": 1e-5},
    )

    def check(self, request: Request) -> None:
        super().check(request)
        if not request.memory.memory:
            raise InputError("icarl predicts from exemplars, so it needs --memory above 0.")

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        student = previous.student(lesson.step, lesson.runtime, ExemplarMeans)
        old_logits = teacher(previous)

        def loss(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
            return sigmoid_loss(logits, labels, old_logits(batch) if previous.steps else None)

        images = join(lesson.exemplars, lesson.images)
        losses = train(student, images, loss, lesson.recipe, lesson.runtime)
        return Outcome(student, losses)
