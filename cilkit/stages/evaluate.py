"""`cilkit eval`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cilkit.artifact import MODEL_KINDS, Artifact
from cilkit.calibration import BETAS
from cilkit.data.images import ImageSet
from cilkit.learner import Learner
from cilkit.metrics import Tally
from cilkit.runtime import Runtime
from cilkit.stages.request import Job, Selection
from cilkit.stages.store import check_data, load_learner
from cilkit.streaming import SharedFeatures, embed


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]
    confusion: list[list[int]]
    by_beta: dict[float, float]  # top-1 at each β, for models that can be calibrated


def evaluate(
    model: Path,
    selection: Selection,
    job: Job,
    split: str | None = None,
    shared: SharedFeatures | None = None,
) -> Evaluation:
    runtime, artifact = job.runtime(), Artifact.open(model, *MODEL_KINDS)
    test = selection.testing(artifact, artifact.classes, split)
    check_data(artifact, test.catalog)

    learner = load_learner(artifact, runtime)
    images = test.catalog.images(learner.classes, learner.backbone.preprocessing)
    result = score(learner, images, runtime, shared, BETAS if artifact.has("validation") else ())
    scored = {"split": "all" if test.whole else test.split, "unknown_classes": test.unknown_classes}
    return replace(result, summary={**result.summary, **scored})


def score(
    learner: Learner,
    images: ImageSet,
    runtime: Runtime,
    shared: SharedFeatures | None = None,
    betas: tuple[float, ...] = (),
) -> Evaluation:
    tally, hits = Tally(learner.step_sizes), dict.fromkeys(betas, 0)
    variants = {beta: learner.at_beta(beta) for beta in betas}
    for features, labels in embed(learner, images, runtime, "Evaluating", shared):
        tally.add(learner.scores(features), labels)
        for beta, variant in variants.items():
            hits[beta] += int((variant.scores(features).argmax(1) == labels).sum())
    by_beta = {beta: count / len(images) for beta, count in hits.items()}
    return Evaluation(tally.summary(learner.classes), tally.confusion(), by_beta)
