"""`cilkit eval`."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.errors import InputError, listing
from cilkit.features.inputs import Inputs
from cilkit.jobs.data_choice import DataChoice, Test, unseen_share
from cilkit.jobs.mistakes_page import Mistake, mistakes_page
from cilkit.model.backbone_rules import check_input
from cilkit.model.metrics import Answers, Tally, changes
from cilkit.model.model import Model, load
from cilkit.runtime import ranks
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.feature_cache import FeatureCache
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
    job: RunOptions,
    split: str | None = None,
    shared: FeatureCache | None = None,
    baseline: Path | None = None,
    report: Path | None = None,
) -> Evaluation:
    """Score a model on labelled images, and beside an earlier `baseline` if one is given.

    With `report`, a page of the mistakes is written to that file.
    """
    if report:
        ranks.by_leader(lambda: check_new_file(report, ".html", job.force, flag="--report"))
    artifact = Artifact.open(model, *MODEL_KINDS)
    test = data.testing(artifact, artifact.classes, split)
    check_input(artifact, test.catalog.vector_width)
    earlier = Artifact.open(baseline, *MODEL_KINDS) if baseline else None
    if earlier:
        _check_baseline(earlier, artifact, test)
    scored = load(artifact, job)
    catalog = data.check(test.catalog, test.split, scored.cache)
    if test.split == "holdout":
        catalog = _without_learnt(scored, catalog)
    if ranks.joined():
        inputs = [artifact.digest, earlier and earlier.digest, catalog.fingerprint()]
        ranks.agree(inputs, "images or models")
    if shared and artifact.kind == "stream":  # only a stream's backbone is ever another model's
        scored.cache = shared
    classes = scored.classes
    tally, top1_by_beta = _score(scored, catalog)
    summary = {
        **tally.summary(classes),
        **tally.weak_spots(classes),
        "split": "all" if test.whole else test.split,
        "unknown_classes": test.unknown_classes,
        "skipped": [{"path": path, "cause": cause} for path, cause in catalog.skipped.items()],
    }
    answers = tally.answers()
    hits_before = np.zeros_like(answers.hits)
    if earlier:
        is_known, hits_before = _baselines_answers(load(earlier, job), catalog)
        staying = set(classes)
        summary["baseline"] = {
            **changes(classes, answers.labels, is_known, hits_before, answers.hits),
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
        preprocessing = scored.extractor.preprocessing
        pixel_range = preprocessing.pixel_range if preprocessing else None
        page = mistakes_page(names, summary, mistakes, catalog, pixel_range)
        write_file(report, page, replace=job.force)
        log.info("See the mistakes in %s.", report)
    return Evaluation(summary, tally.confusion(), top1_by_beta)


def _score(model: Model, catalog: Catalog) -> tuple[Tally, dict[float, float]]:
    """The model's answers, and its top-1 at each β if that can be chosen."""
    state = model.state
    labels = state.labels(catalog.names())
    tally = Tally([len(step.classes) for step in state.steps])
    hits: Counter[float] = Counter()
    start = 0
    inputs = Inputs.of_catalog(catalog, model.extractor)
    for batch, features, answer in model.answers(inputs, "Evaluating"):
        own = labels[start : start + len(batch)]
        tally.add(answer.logits, own)
        hits.update(state.head.hits_by_beta(features, own))
        start += len(batch)
    return tally, {beta: count / len(labels) for beta, count in hits.items()}


def _without_learnt(model: Model, catalog: Catalog) -> Catalog:
    """A live lesson may have taught a photo that `learn` had held out."""
    learnt_as = model.learnt_as(Inputs.of_catalog(catalog, model.extractor))
    unseen = np.flatnonzero([name is None for name in learnt_as])
    if not len(unseen):
        raise InputError("The model has since learnt every held-out image. Give test images.")
    return catalog.at(unseen)


def _baselines_answers(baseline: Model, catalog: Catalog) -> tuple[np.ndarray, np.ndarray]:
    """For each image, whether the baseline knows its class, and whether it gets it right."""
    is_known = np.isin(catalog.names(), baseline.classes)
    hits = is_known.copy()
    hits[is_known] = _score(baseline, catalog.at(np.flatnonzero(is_known)))[0].hits()
    return is_known, hits


def _mistakes(
    answers: Answers, hits_before: np.ndarray, catalog: Catalog, classes: list[str]
) -> list[Mistake]:
    origins = catalog.origins()
    mistakes = []
    for position in np.flatnonzero(~answers.hits).tolist():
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
