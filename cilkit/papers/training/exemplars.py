"""Choosing the real images to keep."""

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.errors import InputError
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Memory


def herd(features: Tensor, count: int) -> Tensor:
    """iCaRL's herding: each pick brings the picks' mean closest to the class's mean."""
    unit = functional.normalize(features.double())
    mean = unit.mean(0)
    lengths = unit.square().sum(1)
    picks: list[int] = []
    wanted = torch.zeros_like(mean)  # the vector that would make the two means equal
    for _ in range(min(count, len(unit))):
        wanted += mean
        pick = int((lengths - 2 * unit @ wanted).argmin())
        picks.append(pick)
        wanted -= unit[pick]
        lengths[pick] = torch.inf  # never again
    return torch.tensor(picks, dtype=torch.long)


def check_memory(memory: Memory, classes: int) -> None:
    """Refuse a memory that cannot hold an image of each class."""
    if memory.memory != "all" and 0 < memory.memory < classes:
        raise InputError(
            f"A memory of {memory.memory} is less than one image for each of {classes} classes. "
            f"Give --memory {classes} or more, or --memory 0."
        )


def quota(memory: Memory, classes: int, images: int) -> int:
    """How many exemplars a class may have."""
    return images if memory.memory == "all" else memory.memory // classes


def select(images: ImageSet, features: Tensor, per_class: int, memory: Memory, kept: int) -> Tensor:
    """The positions to keep, by class and best first.

    The first `kept` images are earlier exemplars: a class with no other images loses its tail.
    """
    chosen = []
    for members in images.by_class().values():
        if members[-1] < kept:
            chosen.append(members[:per_class])
        elif memory.selection == "herding":
            chosen.append(members[herd(features[members], per_class)])
        else:
            chosen.append(members[torch.randperm(len(members))[:per_class]])
    return torch.cat(chosen)
