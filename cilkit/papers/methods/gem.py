"""Gradient Episodic Memory (Lopez-Paz and Ranzato 2017)."""

import numpy as np
import scipy
import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method, Needs
from cilkit.papers.methods.lesson import Lesson, Outcome
from cilkit.papers.training.augment import augment
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.loop import train
from cilkit.papers.training.losses import cross_entropy
from cilkit.settings.presets import MethodPresets
from cilkit.settings.schemas import settings


def project(gradient: Tensor, memories: Tensor, margin: float) -> Tensor:
    """The nearest gradient that raises no memory's loss, from the dual problem (equation 11).

    `memories` has one gradient a row. Their weights in the result are at least `margin`.
    """
    agreement = memories @ gradient
    if not (agreement < 0).any() or not agreement.isfinite().all():
        return gradient
    gram = (memories.double() @ memories.double().T).cpu().numpy()
    gram += 1e-9 * gram.trace() * np.eye(len(gram))
    factor = np.linalg.cholesky(gram)
    linear = agreement.double().cpu().numpy() + margin * gram.sum(1)
    above_margin, _ = scipy.optimize.nnls(factor.T, -np.linalg.solve(factor, linear))
    return gradient + torch.from_numpy(margin + above_margin).to(gradient) @ memories


@settings
class Gem(Method):
    needs = Needs(exemplars=True)
    # Muon or AdamW would turn a projected gradient into a different direction.
    presets = MethodPresets(
        fast={"optimizer": "sgd", "lr": 0.02, "head_lr": None},
        fine_tuning={"optimizer": "sgd", "lr": 2e-3, "head_lr": 0.02},
    )

    margin: NonNegativeFloat = 0.5

    def learn(self, previous: Learner, lesson: Lesson) -> Outcome:
        assert lesson.exemplars is not None
        student = previous.student(lesson.step, lesson.runtime)
        memories = _by_step(lesson.exemplars, previous.step_sizes)

        def constrain(parameters: list[Tensor], epoch: int) -> None:
            used = [parameter for parameter in parameters if parameter.grad is not None]
            gradients = [parameter.grad for parameter in used if parameter.grad is not None]
            past = torch.stack([_gradient_on(memory, student, used, lesson) for memory in memories])
            allowed = project(_flattened(gradients), past, self.margin)
            parts = allowed.split([gradient.numel() for gradient in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view(gradient.shape))

        losses = train(
            student, lesson.images, cross_entropy, lesson.recipe, lesson.runtime, constrain
        )
        return Outcome(student, losses)


def _by_step(exemplars: ImageSet, step_sizes: list[int]) -> list[ImageSet]:
    """The paper's episodic memories: the exemplars of each earlier step."""
    ends = torch.tensor(step_sizes).cumsum(0)
    step_of = torch.bucketize(exemplars.labels, ends, right=True)
    return [exemplars[step_of == step] for step in step_of.unique()]


def _gradient_on(
    memory: ImageSet, student: Learner, parameters: list[Tensor], lesson: Lesson
) -> Tensor:
    """The gradient of the cross-entropy on a random batch of the memory, as one vector."""
    device = lesson.runtime.device
    size = max(2, min(len(memory), lesson.recipe.batch_size))
    # Repeated, so that a memory of one image still makes a batch for batch norm.
    images = memory[torch.randperm(len(memory)).repeat(2)[:size]]
    batch = augment(images.load().to(device), lesson.recipe)
    with lesson.runtime.autocast():
        loss = functional.cross_entropy(student.logits(batch), images.labels.to(device))
    return _flattened(list(torch.autograd.grad(loss, parameters)))


def _flattened(gradients: list[Tensor]) -> Tensor:
    return torch.cat([gradient.flatten() for gradient in gradients])
