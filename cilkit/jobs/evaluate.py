"""`cilkit eval`."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice, Test, unseen_share
from cilkit.jobs.job import Job
from cilkit.jobs.mistakes_page import Mistake, mistakes_page
from cilkit.model.metrics import Answers, changes
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.methods.wu import VALIDATION
from cilkit.papers.store import check_input, load_learner
from cilkit.papers.training.beta import BETAS
from cilkit.papers.training.extractors import SharedFeatures
from cilkit.papers.training.images import images_of
from cilkit.papers.training.scoring import score
from cilkit.runtime import ranks
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.files import check_new_file, write_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]  # what `eval --json` prints
    confusion: list[list[int]]
    by_beta: dict[float, float]  # top-1 at each β, for models whose β can be chosen


def evaluate(
    model: Path,
    data: DataChoice,
    job: Job,
    split: str | None = None,
    shared: SharedFeatures | None = None,
    baseline: Path | None = None,
    report: Path | None = None,
) -> Evaluation:
    """Score a model on labelled images, and beside an earlier `baseline` if one is given.

    With `report`, a page of the mistakes is written to that file.
    """
    if report:
        ranks.by_leader(lambda: check_new_file(report, ".html", job.force, flag="--report"))
    runtime = job.runtime()
    artifact = Artifact.open(model, *MODEL_KINDS)
    test = data.testing(artifact, artifact.classes, split)
    check_input(artifact, test.catalog.vector_width)
    earlier = Artifact.open(baseline, *MODEL_KINDS) if baseline else None
    if earlier:
        _check_baseline(earlier, artifact, test)
    catalog = data.check(test.catalog, test.split, runtime.feature_cache)
    if ranks.joined():
        inputs = [artifact.digest, earlier and earlier.digest, catalog.fingerprint()]
        ranks.agree(inputs, "images or models")

    learner = load_learner(artifact, runtime)
    classes = learner.classes
    images = images_of(catalog, classes, learner.backbone.preprocessing)
    betas = BETAS if artifact.has(VALIDATION.name) else ()
    # Only a stream's backbone is ever the same as another model's.
    scores = score(learner, images, runtime, shared if artifact.kind == "stream" else None, betas)
    summary = {
        **scores.tally.summary(classes),
        **scores.tally.weak_spots(classes),
        "split": "all" if test.whole else test.split,
        "unknown_classes": test.unknown_classes,
        "skipped": [{"path": path, "cause": cause} for path, cause in catalog.skipped.items()],
    }
    answers = scores.tally.answers()
    hits_before = torch.zeros_like(answers.hits)
    if earlier:
        is_known, hits_before = _baselines_answers(earlier, catalog, runtime)
        staying = set(classes)
        summary["baseline"] = {
            **changes(classes, images.labels, is_known, hits_before, answers.hits),
            "removed_classes": [name for name in earlier.classes if name not in staying],
        }
    mistakes = _mistakes(answers, hits_before, catalog, classes)
    summary["mistakes"] = [
        {key: getattr(mistake, key) for key in ("path", "label", "predicted", "confidence")}
        for mistake in mistakes
    ]

    if report and ranks.leads():
        names = {
            "model": model.resolve().name,
            "baseline": baseline.resolve().name if baseline else None,
            "data": data.name,
        }
        preprocessing = learner.backbone.preprocessing
        pixel_range = preprocessing.pixel_range if preprocessing else None
        page = mistakes_page(names, summary, mistakes, catalog, pixel_range)
        write_file(report, page, replace=job.force)
        log.info("See the mistakes in %s.", report)
    return Evaluation(summary, scores.tally.confusion(), scores.top1_by_beta)


def _baselines_answers(
    baseline: Artifact, catalog: Catalog, runtime: Runtime
) -> tuple[Tensor, Tensor]:
    """For each image, whether the baseline knows its class, and whether it gets it right."""
    learner = load_learner(baseline, runtime)
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    is_known = images.labels >= 0
    hits = is_known.clone()
    hits[is_known] = score(learner, images[is_known], runtime).tally.hits()
    return is_known, hits


def _mistakes(
    answers: Answers, hits_before: Tensor, catalog: Catalog, classes: list[str]
) -> list[Mistake]:
    origins = catalog.origins()
    mistakes = []
    for position in (~answers.hits).nonzero()[:, 0].tolist():
        mistake = Mistake(
            row=int(catalog.rows[position]),
            path=origins[position],
            label=classes[answers.labels[position]],
            predicted=classes[answers.predicted[position]],
            confidence=float(answers.confidences[position]),
            was_right=bool(hits_before[position]),
        )
        mistakes.append(mistake)
    return mistakes


def _check_baseline(baseline: Artifact, model: Artifact, test: Test) -> None:
    check_input(baseline, test.catalog.vector_width)
    scored = test.catalog.present()
    known = set(baseline.classes)
    if known.isdisjoint(scored):
        raise InputError(
            f"The baseline {baseline.path} knows none of the classes that are being scored. "
            "Add test images of its classes."
        )
    if test.split == "holdout" and unseen_share(baseline, scored, 0) < test.holdout:
        log.warning("%s held out less, so it may have learnt these images.", baseline.path)
    if lost := [name for name in test.unknown_classes if name in known]:
        log.warning("%s no longer knows %s, so no score counts them.", model.path, listing(lost))
