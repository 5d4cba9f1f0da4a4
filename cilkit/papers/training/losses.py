"""The terms that methods build their losses from. Each is a mean over the batch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# Logits, labels, and the augmented batch for a teacher to look at.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
NO_LABEL = -100


def cross_entropy(logits: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels)


def cross_entropy_among(logits: Tensor, labels: Tensor, absent: Tensor) -> Tensor:
    """Over the classes that are not `absent`, and the images whose label is not `NO_LABEL`."""
    logits = logits.masked_fill(absent, -torch.inf)
    total = functional.cross_entropy(logits, labels, ignore_index=NO_LABEL, reduction="sum")
    return total / (labels != NO_LABEL).sum().clamp(min=1)


def distillation(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """Wu et al., equation 1: cross-entropy between softened outputs, with no T² factor."""
    return functional.cross_entropy(student / temperature, (teacher / temperature).softmax(1))


def wu_loss(
    logits: Tensor, labels: Tensor, teacher: Tensor, weight: float, temperature: float
) -> Tensor:
    """Wu et al., equation 3. The teacher's logits cover the old classes, which come first."""
    kept = distillation(logits[:, : teacher.shape[1]], teacher, temperature)
    return weight * kept + (1 - weight) * functional.cross_entropy(logits, labels)


def sigmoid_loss(logits: Tensor, labels: Tensor, teacher: Tensor | None = None) -> Tensor:
    """iCaRL's loss, a mean over classes too. The teacher's sigmoids are the old targets."""
    targets = logits.new_zeros(logits.shape).scatter_(1, labels[:, None], 1)
    if teacher is not None:
        targets[:, : teacher.shape[1]] = teacher.sigmoid()
    return functional.binary_cross_entropy_with_logits(logits, targets)
