"""Scoring a learner on labelled images, for `eval` and in mid-stream."""

from dataclasses import dataclass

from cilkit.model.metrics import Tally
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import SharedFeatures, extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract


@dataclass(frozen=True)
class Scores:
    tally: Tally
    top1_by_beta: dict[float, float]


def score(
    learner: Learner,
    images: ImageSet,
    runtime: Runtime,
    shared: SharedFeatures | None = None,
    betas: tuple[float, ...] = (),
) -> Scores:
    """Tally the learner's answers, and measure top-1 at each of these βs too."""
    tally = Tally(learner.step_sizes)
    variants = {beta: learner.at_beta(beta) for beta in betas}
    hits = dict.fromkeys(betas, 0)
    for batch in extract(extractor_for(learner, runtime, shared), images, "Evaluating"):
        tally.add(learner.calibrated(learner.scores(batch.features)), batch.labels)
        if betas:
            before_beta = learner.at_beta(1).scores(batch.features)
            for beta, variant in variants.items():
                hits[beta] += int((variant.with_beta(before_beta).argmax(1) == batch.labels).sum())
    return Scores(tally, {beta: count / len(images) for beta, count in hits.items()})
