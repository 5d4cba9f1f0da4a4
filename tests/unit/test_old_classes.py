"""β with no real old image, on vectors whose old classes the test keeps back."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.linear import Linear
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.finetune import FineTune
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.methods.wu import Wu
from cilkit.papers.training.beta import HeldOutLogits
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Recipe

WIDTH, OLD, ALL = 16, 6, 12
RECIPE = Recipe(optimizer="adamw", lr=0.01, epochs=8, batch_size=64)


@pytest.fixture(scope="module")
def world():
    """A teacher, a lesson whose replay bears a mark that real vectors lack, and unseen vectors."""
    torch.manual_seed(0)
    means = 0.7 * torch.randn(ALL, WIDTH)
    runtime = Runtime.choose("cpu", "fp32")

    def draw(classes, each, mark=0):
        labels = torch.tensor(classes).repeat(each)
        vectors = means[labels] + torch.randn(len(labels), WIDTH)
        vectors[:, 0] += mark
        return ImageSet.of(vectors, labels)

    blank = Learner(Backbone(nn.Linear(WIDTH, WIDTH), {"width": WIDTH}, None), Linear(WIDTH))
    first = Lesson(Step(list("abcdef"), "base"), draw(range(OLD), 200), RECIPE, runtime)
    teacher = FineTune().learn(blank, first).learner
    statistics = ClassStatistics(WIDTH)
    statistics.add(teacher.features(first.images.load(), runtime), first.images.labels)
    lesson = Lesson(
        Step(list("ghijkl"), "wu"),
        draw(range(OLD, ALL), 300),
        RECIPE,
        runtime,
        replay=draw(range(OLD), 30, mark=12),
        replay_validation=draw(range(OLD), 30, mark=12),
        statistics=statistics,
    )
    return teacher, lesson, draw(range(ALL), 300)


def cost_of_beta(world, method):
    teacher, lesson, unseen = world
    outcome = method.learn(teacher, lesson)
    truth = HeldOutLogits.measure(outcome.learner, unseen, lesson.runtime).curve()
    return max(truth.values()) - truth[outcome.validation.best_beta()]


def test_statistics_choose_the_beta_that_real_images_would_where_replay_does_not(world):
    assert cost_of_beta(world, Wu(validation=60)) < 0.015
    assert cost_of_beta(world, Wu(validation=60, beta_from="replay")) > 0.03


@pytest.mark.parametrize(
    "beta_from, new_images", [("statistics", None), ("replay", None), ("statistics", 1)]
)
def test_the_result_keeps_the_real_classes_statistics_and_not_those_of_the_replay(
    world, beta_from, new_images
):
    teacher, lesson, unseen = world
    lesson = replace(lesson, images=lesson.images[:new_images])
    method = Wu(beta_from=beta_from)
    outcome = method.learn(teacher, lesson)
    kept = method.finish(teacher, lesson, outcome)["statistics"]
    features = outcome.learner.features(unseen.load(), lesson.runtime)
    truth = torch.stack([features[unseen.labels == label].mean(0) for label in range(OLD)])
    assert kept["counts"][:OLD].tolist() == [200] * OLD and kept["scatter"].isfinite().all()
    assert (kept["means"][:OLD] - truth).norm() < 0.2 * truth.norm()


def test_generated_images_validate_a_class_that_has_no_statistics(world):
    teacher, lesson, _ = world
    statistics = ClassStatistics.of(lesson.statistics.tensors())
    statistics.counts = statistics.counts * (torch.arange(OLD) > 0)
    validation = Wu().learn(teacher, replace(lesson, statistics=statistics)).validation
    assert validation.labels.bincount().tolist() == [30] + [1000] * 5 + [10] * 6
