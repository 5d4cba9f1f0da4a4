import numpy as np
import pytest
import torch

from cilkit.model import metrics
from cilkit.papers.training.beta import HeldOutLogits


def test_accuracies_on_a_case_worked_by_hand():
    tally = metrics.Tally([4, 2])
    tally.add(np.array([[9, 1, 2, 3, 4, 5], [1, 8, 2, 3, 9, 0.0]]), np.array([0, 1]))
    tally.add(np.array([[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5.0]]), np.array([0, 5]))
    summary = tally.summary("abcdef")
    del summary["ece"]
    assert summary == {
        "top1": 2 / 4,
        "top5": 3 / 4,
        "old_top1": 1 / 3,
        "new_top1": 1.0,
        "task_top1": 3 / 4,
        "step_top1": [1 / 3, 1.0],
        "count": 4,
        "per_class": {"a": 0.5, "b": 0.0, "f": 1.0},
    }
    assert tally.confusion() == [[0, 0, 1], [0, 5, 1], [1, 4, 1], [5, 5, 1]]


def test_a_first_step_has_no_old_or_new_classes():
    tally = metrics.Tally([2])
    tally.add(np.eye(2), np.array([0, 1]))
    summary = tally.summary("ab")
    assert (summary["old_top1"], summary["new_top1"]) == (None, None)


def test_average_accuracy_counts_the_first_step():
    assert metrics.average_accuracy([0.9, 0.6, 0.3]) == pytest.approx(0.6)


def test_forgetting_is_the_drop_from_the_best_past_accuracy():
    assert metrics.forgetting([[0.8], [0.9, 0.7], [0.5, 0.6, 1.0]]) == pytest.approx(
        (0.4 + 0.1) / 2
    )
    assert metrics.forgetting([[0.8]]) is None


def test_omega_all_is_the_mean_of_ratios():
    assert metrics.omega_all([0.8, 0.3], [0.8, 0.6]) == pytest.approx(0.75)
    assert metrics.omega_all([0.8], [0.0]) is None
    assert metrics.omega_all([0.8, 0.3], [0.6]) is None


def test_beta_scales_new_logits_and_every_class_counts_alike():
    # Three images of old class 0 need β < 0.55, 0.75 and 0.95. One of new class 1 needs β > 0.25.
    held = HeldOutLogits(
        labels=torch.tensor([0, 0, 0, 1]),
        old_logits=torch.tensor([[5.5], [7.5], [9.5], [2.5]]),
        old_classes=torch.zeros(4, 1, dtype=torch.long),
        new_logits=torch.full((4, 1), 10.0),
        new_classes=torch.ones(4, 1, dtype=torch.long),
    )
    curve = held.curve()
    assert list(curve.values()) == pytest.approx(
        [0.5] * 3 + [1] * 3 + [5 / 6] * 2 + [4 / 6] * 2 + [0.5]
    )
    assert held.best_beta() == 0.4


@pytest.mark.parametrize(("new_images", "expected"), [(5, 0.6), (1, 0.2)])
def test_a_lead_of_less_than_one_scarce_image_is_a_tie(new_images, expected):
    # Each of 51 old classes has one image. One of them is right only while β < 0.25. The new
    # images need β > 0.15, but for one that needs β > 0.25 if its class has five.
    labels = torch.cat([torch.arange(51), torch.arange(51, 102).repeat(new_images)])
    old = torch.where(labels < 51, 20, 1.5)[:, None]
    old[0] = 2.5
    if new_images > 1:
        old[-1] = 2.5
    classes = labels[:, None]
    held = HeldOutLogits(labels, old, classes % 51, torch.full_like(old, 10), classes % 51 + 51)
    assert max(held.curve(), key=held.accuracy) == 0.2
    assert held.best_beta() == expected
