from math import log

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from cilkit.papers.methods.end_to_end import EndToEnd
from cilkit.papers.methods.gem import project
from cilkit.papers.training.losses import NO_LABEL, cross_entropy_among, sigmoid_loss, wu_loss


@pytest.mark.parametrize("weight", [0, 0.5, 0.9, 1])
def test_wu_loss_on_a_case_worked_by_hand(weight):
    # At T = 2 the teacher gives (3/4, 1/4) and the student's old logits give (2/3, 1/3).
    # At T = 1 the student gives (4, 1, 5) / 10 over all three classes.
    teacher = torch.tensor([[log(9), 0]])
    student = torch.tensor([[log(4), 0, log(5)]])
    distilled = -(3 / 4 * log(2 / 3) + 1 / 4 * log(1 / 3))
    expected = weight * distilled + (1 - weight) * -log(5 / 10)
    assert float(wu_loss(student, torch.tensor([2]), teacher, weight, 2)) == pytest.approx(expected)


def test_icarl_loss_takes_the_old_targets_from_the_teacher():
    # Sigmoids: the student's are (3/4, 4/5, 1/2), and the teacher's is 1/4.
    student, teacher = torch.tensor([[log(3), log(4), 0]]), torch.tensor([[-log(3)]])
    terms = [1 / 4 * log(3 / 4) + 3 / 4 * log(1 / 4), log(4 / 5), log(1 / 2)]
    assert float(sigmoid_loss(student, torch.tensor([1]), teacher)) == pytest.approx(
        -sum(terms) / 3
    )


def test_end_to_end_distils_each_block_on_its_own():
    teacher = torch.tensor([[log(9), 0, 7, 7]])
    student = torch.tensor([[log(4), 0, log(9), 0, log(5)]])
    first = -(3 / 4 * log(2 / 3) + 1 / 4 * log(1 / 3))
    second = -(log(3 / 4) + log(1 / 4)) / 2
    loss = EndToEnd().loss(lambda batch: teacher, [2, 2])(student, torch.tensor([4]), None)
    assert float(loss) == pytest.approx(first + second - log(5 / 20))


@pytest.mark.parametrize("seed", range(8))
def test_gem_projects_to_the_nearest_allowed_gradient(seed):
    random = np.random.default_rng(seed)
    gradient, memories = random.normal(size=7), random.normal(size=(3, 7))
    nearest = minimize(
        lambda z: ((z - gradient) ** 2).sum(),
        gradient,
        constraints={"type": "ineq", "fun": lambda z: memories @ z},
        tol=1e-12,
    ).x
    ours = project(torch.tensor(gradient), torch.tensor(memories), margin=0)
    np.testing.assert_allclose(ours, nearest, atol=1e-5)


def test_gem_margin_leans_towards_the_memory():
    memory = torch.tensor([[1.0, 0]])
    assert project(torch.tensor([-0.2, 1]), memory, 0.5).tolist() == pytest.approx([0.3, 1])
    assert project(torch.tensor([0.2, 1]), memory, 0.5).tolist() == pytest.approx([0.2, 1])


def test_absent_classes_and_unlabelled_images_get_no_gradient():
    logits = torch.tensor([[9.0, 0, log(3)], [1, 2, 3]], requires_grad=True)
    absent = torch.tensor([True, False, False])
    loss = cross_entropy_among(logits, torch.tensor([2, NO_LABEL]), absent)
    loss.backward()
    assert loss.item() == pytest.approx(-log(3 / 4))
    torch.testing.assert_close(logits.grad, torch.tensor([[0, 0.25, -0.25], [0, 0, 0]]))
    assert cross_entropy_among(logits, torch.tensor([NO_LABEL] * 2), absent).item() == 0
