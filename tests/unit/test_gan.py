import pytest
import torch

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.gan import networks, penalties, training
from cilkit.papers.gan.sampling import Shortlist
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import GanRecipe, Sampling


@pytest.mark.parametrize("side", [8, 9, 11, 28, 32, 50, 100])
def test_the_networks_fit_any_size(side):
    images = networks.Generator(side, 4, 10)(torch.randn(2, 10))
    assert images.shape == (2, 3, side, side)
    assert networks.critic(side, 4, batch_norm=True)(images).shape == (2, 1)


def test_the_penalty_of_a_linear_critic_is_its_squared_excess_slope():
    real, fake = torch.randn(2, 5, 1, 2, 2)
    penalty = penalties.gradient_penalty(lambda images: 1.5 * images.sum((1, 2, 3)), real, fake)
    assert float(penalty) == pytest.approx((3 - 1) ** 2)


def test_r1_of_a_quadratic_critic_is_half_the_squared_length_of_the_images():
    real = torch.randn(5, 1, 2, 2)
    penalty = penalties.r1_penalty(lambda images: images.square().sum((1, 2, 3)) / 2, real)
    assert float(penalty.detach()) == pytest.approx(float(real.square().sum()) / 5 / 2)


def test_an_r1_generator_learns_the_colour_of_its_images():
    torch.manual_seed(0)
    colour = torch.tensor([200, 40, 120])
    pixels = (colour[:, None, None] + torch.randint(-20, 21, (64, 3, 8, 8))).byte()
    recipe = GanRecipe(steps=200, width=8, lipschitz="r1", lr=2e-3, critic_lr=2e-3)
    images = ImageSet.of(pixels, torch.zeros(64, dtype=torch.long))
    generator, _ = training.train(images, 8, recipe, Runtime.choose("cpu", "fp32"))
    drawn = generator.images(torch.randn(64, generator.latent)).float().mean((0, 2, 3))
    assert (drawn - colour).abs().max() < 25


@pytest.mark.parametrize(
    ("lipschitz", "has_norm"), [("clip", True), ("penalty", False), ("r1", False)]
)
def test_only_the_clipped_critic_is_bounded_and_has_batch_norm(monkeypatch, lipschitz, has_norm):
    critics, make = [], networks.critic
    monkeypatch.setattr(
        networks, "critic", lambda *a, **k: critics.append(make(*a, **k)) or critics[0]
    )
    images = ImageSet.of(torch.randint(256, (8, 3, 16, 16), dtype=torch.uint8), torch.arange(8))
    recipe = GanRecipe(steps=2, width=4, lipschitz=lipschitz, critic_steps=2)
    training.train(images, 16, recipe, Runtime.choose("cpu"))
    assert all(p.abs().max() <= 0.01 for p in critics[0].parameters()) == has_norm
    assert any(isinstance(m, torch.nn.BatchNorm2d) for m in critics[0]) == has_norm


def shortlist(probabilities, **rule):
    found = Shortlist(probabilities.shape[1], Sampling(**rule))
    for batch in probabilities.split(7):
        found.add(batch)
    return found


@pytest.mark.parametrize("seed", range(5))
def test_strict_selection_is_the_papers_rule(seed):
    torch.manual_seed(seed)
    probabilities = (2 * torch.randn(80, 5)).softmax(1)
    expected = [[] for _ in range(5)]
    for draw, row in sorted(enumerate(probabilities.tolist()), key=lambda pair: -max(pair[1])):
        if max(row) > 0.8:
            expected[row.index(max(row))].append(draw)
    found = shortlist(probabilities, theta=0.8, top_k=3, validation=1, strict=True)
    assert found.choose() == [draws[:4] for draws in expected]
    assert found.passed.tolist() == [len(draws) for draws in expected]


def test_starved_classes_take_their_own_samples_first_and_share_none():
    rows = [[0.98, 0.01, 0.01], [0.97, 0.01, 0.02], [0.3, 0.36, 0.34], [0.5, 0.45, 0.05]]
    rows += [[0.6, 0.1, 0.3], [0.7, 0.1, 0.2]]
    found = shortlist(torch.tensor(rows), top_k=2, validation=0)
    assert found.choose() == [[0, 1], [2, 3], [4, 5]]
