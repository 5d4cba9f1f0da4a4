"""Learning without Forgetting (Li and Hoiem 2016), on the new images alone."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cilkit.errors import InputError
from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method, teacher
from cilkit.papers.methods.lesson import Lesson, Outcome, Request, Schedule
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import distillation
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import Fraction, Rate, settings


@settings
class Lwf(Method):
    lambda_: Fraction = 0.75  # the distillation's weight
    temperature: Rate = 2

    presets = MethodPresets(paper={"lambda": 0.5})

    def check(self, request: Request) -> None:
        if len(request.classes) < 2:
            raise InputError(
                "lwf learns by telling the new classes apart, so it needs at least two. For one, "
                "use slda-stream --model, or --method wu with exemplars or --replay."
            )

    def check_schedule(self, schedule: Schedule) -> None:
        if min(schedule.step_sizes[1:]) < 2:
            raise InputError("lwf needs at least two new classes a step. Make the steps larger.")

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        student = previous.student(lesson.step, lesson.runtime)
        old_logits = teacher(previous)
        old_count = student.old_count
        # Cross-entropy over the absent classes too would push them down, as fine-tuning does.
        counts = lesson.images.labels.bincount(minlength=len(student.classes))
        absent = (counts == 0).to(lesson.runtime.device)

        def loss(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
            kept = distillation(logits[:, :old_count], old_logits(batch), self.temperature)
            learnt = cross_entropy(logits.masked_fill(absent, -torch.inf), labels)
            return self.lambda_ * kept + (1 - self.lambda_) * learnt

        losses = train(student, lesson.images, loss, lesson.recipe, lesson.runtime)
        return Outcome(student, losses)
