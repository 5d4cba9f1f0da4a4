"""Scoring a learner on labelled images, in mid-stream."""

from cilkit.model.metrics import Tally
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import SharedFeatures, extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract


def score(
    learner: Learner, images: ImageSet, runtime: Runtime, shared: SharedFeatures | None = None
) -> Tally:
    tally = Tally(learner.step_sizes)
    for batch in extract(extractor_for(learner, runtime, shared), images, "Evaluating"):
        logits = learner.calibrated(learner.scores(batch.features))
        tally.add(logits.cpu().numpy(), batch.labels.cpu().numpy())
    return tally
