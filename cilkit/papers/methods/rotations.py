"""First-step training in which each quarter turn of a class is a class of its own.

A few classes can be told apart by a few features, and those are all that a network would learn.
Telling which way up an image is takes shapes too, which later classes need (Lee et al. 2020).
"""

from dataclasses import replace

import torch
from torch import Tensor

from cilkit.networks.backbones import Backbone
from cilkit.networks.backbones.scratch import Scratch
from cilkit.papers.learner import Learner
from cilkit.papers.methods.lesson import Lesson, Outcome
from cilkit.papers.training.loop import Vary, train
from cilkit.papers.training.losses import cross_entropy

TURNS = 4
_MOST_CLASSES = 20  # more classes teach varied features by themselves
_FEWEST_IMAGES = 1000


def would_help(backbone: Backbone, lesson: Lesson) -> bool:
    """Images that may not be mirrored, such as digits or arrows, may not be turned either."""
    return (
        isinstance(backbone, Scratch)
        and lesson.recipe.flip
        and len(lesson.step.classes) <= _MOST_CLASSES
        and len(lesson.all_images) >= _FEWEST_IMAGES
    )


def turning_at_random(classes: int) -> Vary:
    """For square images. Each quarter turn adds `classes` to an image's label."""

    def vary(batch: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        turns = torch.randint(TURNS, labels.shape, device=labels.device)
        every_way = torch.stack([batch.rot90(count, (2, 3)) for count in range(TURNS)])
        turned = every_way[turns, torch.arange(len(batch), device=batch.device)]
        return turned, labels + turns * classes

    return vary


def train_with_rotations(untrained: Learner, lesson: Lesson) -> Outcome:
    """An epoch shows each image four times. The result knows only the upright classes."""
    names = lesson.step.classes
    student = untrained.student(replace(lesson.step, classes=names * TURNS), lesson.runtime)
    recipe = replace(lesson.recipe, epochs=TURNS * lesson.recipe.epochs)
    vary = turning_at_random(len(names))
    losses = train(student, lesson.images, cross_entropy, recipe, lesson.runtime, vary=vary)
    student.head.keep(torch.arange(len(names), device=lesson.runtime.device))
    student.backbone.spec["rotations"] = True
    learner = Learner(student.backbone, student.head, [lesson.step])
    return Outcome(learner, losses, metrics={"rotations": True})
