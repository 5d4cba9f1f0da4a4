"""Between a classifier of one network and an anchored model, in both directions."""

from dataclasses import replace
from typing import cast

import torch

from cilkit.networks.tensors import load_tensors
from cilkit.papers.heads.linear import Linear
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner
from cilkit.papers.methods.anchor.backbone import Anchored
from cilkit.papers.methods.anchor.head import Gaussians, axes_each
from cilkit.papers.methods.anchor.start import START
from cilkit.papers.methods.kept_files import STATISTICS
from cilkit.storage.artifact import Artifact

_TRAINED_LOGIT = 10  # about what training gives an image for its own class


def anchored(classifier: Learner, artifact: Artifact) -> Learner:
    """The classifier's network as the anchor, with the class statistics stored beside it."""
    steps = [*classifier.steps[:-1], replace(classifier.steps[-1], beta=1)]
    if artifact.has(START.name):
        start = load_tensors(artifact, START.name)
        learner = Learner(Anchored(classifier.backbone, levels=True), START.head(start), steps)
        learner.confidence = START.confidence(start)
        return learner

    # The plain statistics have to do: they know only the last level, and no class's own axes.
    statistics = ClassStatistics.of(load_tensors(artifact, STATISTICS.name))
    classes, width = statistics.means.shape
    axes = torch.zeros(classes, axes_each(classes), width, dtype=torch.bfloat16)
    backbone = Anchored(classifier.backbone, levels=False)
    return Learner(backbone, Gaussians.of(statistics, axes), steps)


def single_network(learner: Learner) -> Learner:
    """The latest network alone, with the linear discriminant of its features as output layer."""
    assert isinstance(learner.backbone, Anchored)
    statistics = cast(Gaussians, learner.head).statistics.columns(learner.backbone.latest_columns)
    centre = statistics.means.mean(0)
    centred_means = statistics.means - centre
    covariance = statistics.regularised(torch.ones_like(centre))
    weight = torch.linalg.solve(covariance, centred_means.T).T
    # A discriminant's logits can run into the thousands, where training would tear them apart.
    weight *= _TRAINED_LOGIT / ((weight * centred_means).sum(1).mean() + 1e-12)
    bias = -(weight * (statistics.means + centre)).sum(1).float() / 2

    network = learner.backbone.latest
    head = Linear(network.width)
    head.adopt(weight.float(), bias, added=0)
    return Learner(network, head, learner.steps)
