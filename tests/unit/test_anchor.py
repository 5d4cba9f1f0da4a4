"""The default method's maths, against independent oracles."""

import copy
from functools import partial

import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.stats import multivariate_normal
from support import (
    blobs,
    tiny_hf,
)

from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.heads.carrying import carry
from cilkit.papers.heads.slda import Slda
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import AXES, Gaussians, GaussiansSettings
from cilkit.papers.methods.anchor.method import Anchor
from cilkit.papers.methods.anchor.start import absorb
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.training.images import ImageSet
from cilkit.settings.schemas import Network, Recipe


def statistics_of(features, labels):
    statistics = ClassStatistics(features.shape[1])
    statistics.add(features, labels)
    return statistics


def teach(head, features, labels):
    examples = {label: features[labels == label] for label in labels.unique().tolist()}
    head.learn(statistics_of(features, labels), examples)
    return head


@pytest.mark.parametrize("limit", [2, 1e9])
def test_scores_are_gaussian_log_densities_with_class_covariances_on_the_anchor_alone(limit):
    features, labels = blobs(0, width=7)
    head = Gaussians(7, GaussiansSettings(spread=0.3, plastic_limit=limit))
    head.axes = head.axes[:, :, :4]
    scores, expected = teach(head, features, labels)(features), []
    shared = head.covariance().numpy()
    spread = np.trace(np.linalg.solve(shared, head.statistics.scatter.numpy())) / (120 - 4)
    for label in range(4):
        own = features[labels == label].numpy()
        mean, everything, noise = own.mean(0), features.numpy(), spread / len(own)
        variances, axes = scipy.linalg.eigh(np.cov(own[:, :4].T, ddof=0), shared[:4, :4])
        axes = shared[:4, :4] @ axes * (variances - noise).clip(0) ** 0.5
        anchor = multivariate_normal(mean[:4], shared[:4, :4] + 0.3 * axes @ axes.T)
        rest = multivariate_normal(mean, shared).logpdf(everything)
        rest -= multivariate_normal(mean[:4], shared[:4, :4]).logpdf(everything[:, :4])
        expected.append((anchor.logpdf(everything[:, :4]) + 0.4 * noise, rest))
    anchor, rest = torch.tensor(np.stack(expected, 2))
    expected = (anchor + rest.maximum(rest.amax(1, keepdim=True) - limit)) / 4
    torch.testing.assert_close(scores.log_softmax(1), expected.log_softmax(1), rtol=0.01, atol=0.02)


def test_more_images_of_known_classes_give_the_model_of_all_the_images():
    features, labels = blobs(1)
    features[60:] += 3  # the later photos differ
    at_once = teach(Gaussians(6), features, labels)
    in_turn = teach(teach(Gaussians(6), features[:60], labels[:60]), features[60:], labels[60:])
    torch.testing.assert_close(in_turn.statistics.state_dict(), at_once.statistics.state_dict())
    ours, theirs = (head.axes.double().mT @ head.axes.double() for head in (in_turn, at_once))
    torch.testing.assert_close(ours, theirs, rtol=0.02, atol=0.1)


def test_a_class_keeps_the_axis_that_sets_it_apart_rather_than_the_longest():
    labels = torch.arange(20).repeat_interleave(200)
    features = torch.randn(len(labels), 2 * AXES) * torch.tensor([10.0] * AXES + [1] * AXES)
    features[labels == 0, -1] *= 4
    first = teach(Gaussians(2 * AXES), features, labels).axes[0, 0].float()
    assert first[-1].abs() > 3


@pytest.fixture
def drifted():
    """Old and new classes by four fixed and two moving features, and the moving ones afterwards."""
    features, labels = blobs(2, classes=6, count=3000)
    after = features @ torch.randn(6, 2).double() + 7
    return features, after, labels, labels < 2


def test_linear_drift_is_carried_without_an_old_image(drifted):
    features, after, labels, old = drifted
    paired = statistics_of(torch.cat([features, after], 1)[~old], labels[~old])
    carried = carry(statistics_of(features[old], labels[old]), paired, 4)
    truth = statistics_of(torch.cat([features[:, :4], after], 1)[old], labels[old])
    assert torch.equal(carried.means[:, :4], truth.means[:, :4])
    torch.testing.assert_close(carried.state_dict(), truth.state_dict(), rtol=0.02, atol=0.05)


def test_what_the_map_misses_becomes_spread(drifted):
    features, after, labels, old = drifted
    after = after + 3 * torch.randn_like(after)
    both, before = torch.cat([features, after], 1), statistics_of(features[old], labels[old])
    paired, truth = statistics_of(both[~old], labels[~old]), statistics_of(after[old], labels[old])
    blind = carry(before, paired, 4)
    torch.testing.assert_close(blind.scatter[4:, 4:].diag(), truth.scatter.diag(), rtol=0.2, atol=0)


@pytest.mark.parametrize("name", [*backbones.SCRATCH, "timm", "vit", "resnet"])
def test_earlier_levels_come_before_the_backbones_own_features(name, tiny):
    if name in ("vit", "resnet"):
        tiny_hf(name)
    chosen = {"timm": tiny, "vit": "hf:local", "resnet": "hf:local"}.get(name, name)
    backbone = backbones.create(Network(backbone=chosen, mirror=True), 32)
    anchored = Anchored(backbone, levels=True)
    batch = torch.randint(256, (2, 3, *backbone.preprocessing.size), dtype=torch.uint8)
    features = anchored.describe(batch)
    assert features.shape[1] == anchored.width > backbone.width - (name == "timm")  # one block
    torch.testing.assert_close(features[:, -backbone.width :], backbone.describe(batch))
    torch.testing.assert_close(anchored.describe(batch.flip(3)), features)


@pytest.mark.parametrize("head", [Gaussians, Slda])
def test_classes_of_five_images_hold_their_own_beside_classes_of_two_hundred(head):
    centres, labels = 0.3 * torch.randn(8, 200), torch.arange(8).repeat(200)
    features, tests = (centres[labels] + torch.randn(1600, 200) for _ in range(2))
    kept = (labels < 4) | (torch.arange(1600) < 40)
    model = head(200)
    (partial(teach, model) if head is Gaussians else model.update)(features[kept], labels[kept])
    hits = (model(tests).argmax(1) == labels).float()
    assert hits[labels >= 4].mean() > 0.6 and hits[labels < 4].mean() > 0.9


def test_a_second_successor_is_trained_and_the_earlier_model_stays_as_it_was(eager):
    def noise(labels):
        pixels = torch.randint(256, (len(labels), 3, 16, 16), dtype=torch.uint8)
        return ImageSet.of(pixels, torch.tensor(labels))

    runtime = Runtime.choose("auto", "fp32")
    backbone = Anchored(backbones.create(Network(), 16), levels=True)
    first_step = Step(["a", "b"], "base")
    learner = Learner(backbone, Gaussians(backbone.width), [first_step]).to(runtime.device)
    absorb(learner, noise([0, 1] * 4), runtime)
    for names, images in (("cd", noise([2, 3] * 6)), ("ef", noise([4, 5] * 6))):
        previous = learner
        before = copy.deepcopy(previous.state_dict())
        lesson = Lesson(
            Step(list(names), "anchor"), images, Recipe(epochs=1, batch_size=8), runtime
        )
        learner = Anchor(train_from=2).learn(previous, lesson).learner
        assert all(torch.equal(t, previous.state_dict()[key]) for key, t in before.items())
    scores = learner.scores(learner.features(images.load(), runtime))
    assert scores.shape == (12, 6) and scores.isfinite().all()
