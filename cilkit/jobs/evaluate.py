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
from cilkit.model.lessons import unrecorded_classes
from cilkit.model.metrics import Answers, Tally, changes, share
from cilkit.model.model import Model, load
from cilkit.model.predictions import sure_answers
from cilkit.model.promise import LAPSED, Promise
from cilkit.runtime import ranks
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.feature_cache import FeatureCache
from cilkit.storage.files import check_new_file, write_file
from cilkit.storage.inheritance import names_today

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
    if ranks.joined():
        inputs = [artifact.digest, earlier and earlier.digest, catalog.fingerprint()]
        ranks.agree(inputs, "images or models")
    if shared and artifact.kind == "stream":  # only a stream's backbone is ever another model's
        scored.cache = shared
    if artifact.model.promise_lapsed:
        log.warning(LAPSED)
    classes = scored.classes
    readable_share = len(catalog.rows) / len(test.catalog.rows)
    catalog, learnt = _apart_from_learnt(scored, catalog, test, is_asked_for=split == "train")
    tally, top1_by_beta, is_sure = _score(scored, catalog)
    summary = {
        **tally.summary(classes),
        **tally.weak_spots(classes),
        "split": "all" if test.whole else test.split,
        "unknown_classes": test.unknown_classes,
        "unscored_share": 1 - (1 - test.unknown_share) * readable_share,
        "learnt": learnt,
        "skipped": [{"path": path, "cause": cause} for path, cause in catalog.skipped.items()],
    }
    answers = tally.answers()
    promise = scored.state.promise
    summary["sure"] = promise and _kept_of(promise, answers, is_sure, classes)
    hits_before = np.zeros_like(answers.hits)
    if earlier:
        todays = _todays_names(earlier, artifact)
        is_known = np.isin(catalog.names(), todays)
        hits_before[is_known] = _baselines_hits(load(earlier, job), todays, catalog, is_known)
        staying = set(classes)
        summary["baseline"] = {
            **changes(classes, answers.labels, is_known, hits_before, answers.hits),
            "removed_classes": [name for name in todays if name not in staying],
        }
        summary["old_top1"] = share(answers.hits[is_known])
        summary["new_top1"] = share(answers.hits[~is_known])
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
        page = mistakes_page(names, summary, mistakes, catalog, scored, answers)
        write_file(report, page, replace=job.force)
        log.info("See the mistakes in %s.", report)
    return Evaluation(summary, tally.confusion(), top1_by_beta)


def _score(model: Model, catalog: Catalog) -> tuple[Tally, dict[float, float], np.ndarray]:
    """The model's answers, its top-1 at each β if that can be chosen, and which are sure."""
    state = model.state
    labels = state.labels(catalog.names())
    tally = Tally([len(step.classes) for step in state.steps])
    hits: Counter[float] = Counter()
    is_sure = np.zeros(len(labels), bool)
    start = 0
    inputs = Inputs.of_catalog(catalog, model.extractor)
    for batch, features, answer in model.answers(inputs, "Evaluating"):
        own = labels[start : start + len(batch)]
        tally.add(answer.logits, own)
        hits.update(state.head.hits_by_beta(features, own))
        if state.promise:
            is_sure[start : start + len(batch)] = sure_answers(answer, state.promise)
        start += len(batch)
    return tally, {beta: count / len(labels) for beta, count in hits.items()}, is_sure


def _kept_of(
    promise: Promise, answers: Answers, is_sure: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    """What these images show of each term of the promise."""
    terms = []
    for term in promise.terms:
        label = term.passed_as
        if label is None:
            name, is_wrong = None, ~answers.hits[is_sure]
        else:
            name = classes[label]
            is_wrong = (is_sure & (answers.predicted == label))[answers.labels != label]
        terms.append({"passed_as": name, "limit": term.limit, "observed": share(is_wrong)})
    return {"share": share(is_sure), "error": share(~answers.hits[is_sure]), "terms": terms}


def _apart_from_learnt(
    model: Model, catalog: Catalog, test: Test, is_asked_for: bool
) -> tuple[Catalog, dict[str, Any]]:
    """The images to score, and the figures of those that the model has learnt.

    Those would flatter the score, so they are in it only if asked for, or if there are no others.
    """
    is_learnt = are_learnt(model, catalog, test)
    if is_learnt.all() and test.split == "holdout":
        raise InputError("The model has since learnt every held-out image. Give test images.")
    learnt: dict[str, Any] = {"count": int(is_learnt.sum()), "top1": None, "in_scores": False}
    if not is_learnt.any():
        return catalog, learnt
    learnt["top1"] = share(_score(model, catalog.at(np.flatnonzero(is_learnt)))[0].hits())
    if is_asked_for or is_learnt.all():
        return catalog, {**learnt, "in_scores": True}
    return catalog.at(np.flatnonzero(~is_learnt)), learnt


def are_learnt(model: Model, catalog: Catalog, test: Test) -> np.ndarray:
    """Images that no history holds are known only as a whole set."""
    may_be_a_set = test.split == "train" and unrecorded_classes(model.state)
    if may_be_a_set and catalog.fingerprint() in model.state.data.fingerprints:
        return np.ones(len(catalog.rows), bool)
    if not len(model.state.history.ids):
        return np.zeros(len(catalog.rows), bool)
    learnt_as = model.learnt_as(Inputs.of_catalog(catalog, model.extractor))
    return np.array([name is not None for name in learnt_as])


def _todays_names(baseline: Artifact, model: Artifact) -> list[str]:
    """For each class of the baseline, the name that it has in the model."""
    new_names = names_today(model.data, model.classes, baseline.classes)
    return [new_names.get(name, name) for name in baseline.classes]


def _baselines_hits(
    baseline: Model, todays_names: list[str], catalog: Catalog, is_known: np.ndarray
) -> np.ndarray:
    known = catalog.at(np.flatnonzero(is_known))
    inputs = Inputs.of_catalog(known, baseline.extractor)
    predicted = [answer.logits.argmax(1) for *_, answer in baseline.answers(inputs, "Evaluating")]
    return np.array(todays_names)[np.concatenate(predicted)] == np.array(known.names())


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
    known = set(_todays_names(baseline, model))
    if known.isdisjoint(scored):
        raise InputError(
            f"The baseline {baseline.path} knows none of the classes that are being scored. "
            "Add test images of its classes."
        )
    if test.split == "holdout" and unseen_share(baseline, scored, 0) < test.holdout:
        log.warning("%s held out less, so it may have learnt these images.", baseline.path)
    if lost := [name for name in test.unknown_classes if name in known]:
        log.warning("%s no longer knows %s, so no score counts them.", model.path, listing(lost))
