"""The step that `train-base` and `increment` share, once the input is checked."""

from dataclasses import dataclass, replace
from typing import Any

from cilkit.papers.calibration import set_aside
from cilkit.papers.learner import Learner
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.kept_files import Files
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.stages import memory_guard
from cilkit.papers.training.probes import calibrate, warn_if_at_chance
from cilkit.settings.schemas import Calibration


@dataclass(frozen=True)
class Taught:
    learner: Learner
    kept_files: Files
    metrics: dict[str, Any]


def teach(method: Method, previous: Learner, lesson: Lesson, calibration: Calibration) -> Taught:
    """Take a method through a step. The probes are set aside from the lesson's images here."""
    runtime = lesson.runtime
    images = lesson.images
    classes = len(previous.classes) + len(lesson.step.classes)
    candidates = len(images) + len(lesson.exemplars or ())
    memory_guard.check_exemplars(lesson.memory, candidates, previous.backbone)
    memory_guard.check_need(method.memory_need(previous.backbone, classes, len(images)), runtime)

    share = calibration.calibration if method.wants_probes(lesson.step) else 0
    training, probes = set_aside(images, share)
    lesson = replace(lesson, images=training, probes=probes, unsplit=images)

    outcome = method.learn(previous, lesson)
    calibrate(outcome.learner, probes, runtime)
    metrics = {"images": len(images), "losses": outcome.losses, **outcome.metrics}
    if outcome.losses and warn_if_at_chance(outcome.learner, probes or training, runtime):
        metrics["at_chance"] = True
    kept_files = method.finish(previous, lesson, outcome)
    return Taught(outcome.learner, kept_files, metrics)
