"""End-to-End incremental learning (Castro et al. 2018)."""

import copy
from collections.abc import Callable
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method, Needs, teacher
from cilkit.papers.methods.lesson import Lesson, Outcome
from cilkit.papers.training.exemplars import select
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, join
from cilkit.papers.training.loop import Adjust, train
from cilkit.papers.training.losses import Loss, distillation
from cilkit.papers.training.passes import extract_all
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import Memory, Rate, Recipe, settings


@settings
class EndToEnd(Method):
    needs = Needs(exemplars=True)
    presets = MethodPresets(
        paper={"epochs": 40, "milestones": (0.25, 0.5, 0.75), "jitter": 0.5},
        # Muon would turn gradient noise into a different direction.
        fast={"noise": 0, "jitter": 0.1, "balanced_epochs": 10},
        smoke={"balanced_epochs": 1},
    )

    temperature: Rate = 2
    noise: NonNegativeFloat = 0.3  # added to the gradients
    balanced_epochs: PositiveInt = 30
    balanced_rate: Rate = 0.1  # as a share of the first phase's

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        """Train on all images, and then again with as few of each new class as of an old one."""
        runtime = lesson.runtime
        student = previous.student(lesson.step, runtime)
        old_logits = teacher(previous)
        add_noise = self._noise(lesson.recipe)
        images = join(lesson.exemplars, lesson.images)
        first_loss = self.loss(old_logits, previous.step_sizes)
        losses = train(student, images, first_loss, lesson.recipe, runtime, add_noise)

        # The new classes now have few images too, so they get a teacher of their own.
        unbalanced_logits = teacher(copy.deepcopy(student))

        def both_teachers(batch: Tensor) -> Tensor:
            old = old_logits(batch)
            new = unbalanced_logits(batch)[:, student.old_count :]
            return torch.cat([old, new], 1)

        second_loss = self.loss(both_teachers, student.step_sizes)
        balanced = _balanced(student, images, lesson)
        recipe = self._balanced_recipe(lesson.recipe)
        losses += train(student, balanced, second_loss, recipe, runtime, add_noise)
        return Outcome(student, losses)

    def loss(self, targets: Callable[[Tensor], Tensor], blocks: list[int]) -> Loss:
        """Cross-entropy over all classes, plus a distillation term for each block of logits."""

        def loss(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
            own_blocks = logits[:, : sum(blocks)].split(blocks, 1)
            target_blocks = targets(batch).split(blocks, 1)
            kept = [
                distillation(own, target, self.temperature)
                for own, target in zip(own_blocks, target_blocks, strict=True)
                if own.numel()
            ]
            return cross_entropy(logits, labels) + sum(kept)

        return loss

    def _noise(self, recipe: Recipe) -> Adjust | None:
        def add_noise(parameters: list[Tensor], epoch: int) -> None:
            # The paper adds it to the gradient of the summed loss, and ours is a mean.
            scale = self.noise / (1 + epoch) ** 0.55 / recipe.batch_size
            for parameter in parameters:
                if parameter.grad is not None:
                    parameter.grad.add_(torch.randn_like(parameter.grad), alpha=scale)

        return add_noise if self.noise else None

    def _balanced_recipe(self, recipe: Recipe) -> Recipe:
        return replace(
            recipe,
            epochs=self.balanced_epochs,
            min_steps=0,
            lr=recipe.lr * self.balanced_rate,
            head_lr=(recipe.head_lr or recipe.lr) * self.balanced_rate,
            milestones=(1 / 3, 2 / 3) if recipe.milestones else (),
        )


def _balanced(student: Learner, images: ImageSet, lesson: Lesson) -> ImageSet:
    """The new classes, cut by herding to as many images as an old class has."""
    assert lesson.exemplars is not None
    features = extract_all(extractor_for(student, lesson.runtime), images, "Balancing")
    per_class = int(lesson.exemplars.labels.bincount().max())
    return images[select(images, features, per_class, Memory(), len(lesson.exemplars))]
