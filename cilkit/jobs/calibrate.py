"""`cilkit calibrate`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cilkit.data.names import nfc
from cilkit.data.twins import joined, twins_in
from cilkit.errors import InputError, listing, unknown
from cilkit.features.inputs import Inputs
from cilkit.jobs.data_choice import DataChoice, Past
from cilkit.jobs.evaluate import are_learnt
from cilkit.jobs.scenes.calibrate import promise_of_found
from cilkit.jobs.scenes.choice import Chosen, SceneChoice
from cilkit.jobs.work import ModelWork
from cilkit.model.backbone_rules import check_input
from cilkit.model.bounds import RISK, STRANGER, Checks, Limits, promise_for
from cilkit.model.cosine.bursts import bursts_among
from cilkit.model.lessons import unrecorded_classes
from cilkit.model.model import Model, load
from cilkit.model.predictions import softmax
from cilkit.model.promise import Promise
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import names_today

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibrated:
    path: Path
    summary: dict[str, Any]  # what `calibrate --json` adds


@dataclass(frozen=True, eq=False)
class _Given:
    """The check photos or regions, with an entry for each."""

    inputs: Inputs
    names: list[str]
    together: np.ndarray  # a number that it shares with its known twins
    is_learnt: np.ndarray
    may_be_learnt: bool  # they are no split that is kept for testing
    scenes: Chosen | None = None  # those of the regions


def calibrate(
    path: Path,
    data: DataChoice,
    job: RunOptions,
    max_error: float | None,
    max_pass: Mapping[str, float],
    split: str | None = None,
    boxes: Path | bool = False,
) -> Calibrated:
    """Write a copy of the model that promises these limits, in the place of any earlier promise."""
    work = ModelWork("calibrate", job)
    parent = Artifact.open(path, *MODEL_KINDS)
    limits = _limits(parent, max_error, max_pass)
    model = load(parent, job)
    boxed = SceneChoice.asked(data, boxes)
    given = _regions(model, boxed, split) if boxed else _photos(model, parent, data, split)
    if given.is_learnt.all():
        raise InputError(
            f"{model.name} has learnt these very photos, so they say nothing of new ones. Give "
            "others, or learn with --holdout."
        )
    if given.may_be_learnt and set(unrecorded_classes(model.state)) & set(given.names):
        _doubt_unrecorded(model, data.name)
    work.begin_with(model, [parent], given.inputs.ids(), given.names, max_error, max_pass)

    checks = checks_of(model, given.inputs, given.names, given.together)
    unknown_classes = [name for name in dict.fromkeys(given.names) if name not in model.classes]
    summary = _give_promise(model, checks, limits, given.is_learnt, unknown_classes)
    if given.scenes and model.scene_count:
        summary |= _promise_found_too(model, given.scenes, limits)
    return Calibrated(work.save_adjusted(), summary)


def _photos(model: Model, stored: Artifact, data: DataChoice, split: str | None) -> _Given:
    test = data.testing(stored, stored.classes, split, with_unknown=True)
    check_input(stored, test.catalog.vector_width)
    catalog = data.check(test.catalog, test.split, model.cache)
    inputs = Inputs.of_catalog(catalog, model.extractor)
    together = twins_in(catalog) if inputs.clips is None else inputs.clips
    is_learnt = are_learnt(model, catalog, test)
    return _Given(inputs, catalog.names(), together, is_learnt, test.split == "train")


def _regions(model: Model, boxed: SceneChoice, split: str | None) -> _Given:
    """The objects of a scene share its light and its blur, so they are one burst."""
    chosen = boxed.testing(Past.of(model), split)
    log.info("Each box is checked as a photo, for predict --boxes.")
    sizes = [len(scene.objects) for scene in chosen.scenes]
    scenes = np.repeat(twins_in(chosen.catalog), sizes)
    inputs = replace(model.read(chosen.regions), clips=scenes)
    is_learnt = np.repeat(chosen.are_learnt_by(model), sizes)
    return _Given(
        inputs, chosen.labels, scenes, is_learnt, chosen.split in ("train", "all"), chosen
    )


def _promise_found_too(model: Model, chosen: Chosen, limits: Limits) -> dict[str, Any]:
    promise = model.state.promise
    assert promise is not None
    bursts = twins_in(chosen.catalog)
    is_new = ~np.isin(bursts, bursts[chosen.are_learnt_by(model)])
    found = promise_of_found(model, chosen.where(is_new.tolist()).scenes, bursts[is_new], limits)
    promise = replace(promise, found=found)
    model.make_promise(promise)
    return promise.summary(model.classes)


def _limits(model: Artifact, max_error: float | None, max_pass: Mapping[str, float]) -> Limits:
    if max_error is None and not max_pass:
        raise InputError(
            "There is nothing to promise. Give --max-error 0.02, or --max-pass CLASS=0.05, or both."
        )
    given = [("--max-error", max_error), *(("--max-pass", share) for share in max_pass.values())]
    for flag, limit in given:
        if limit is not None and not 0 < limit < 1:
            raise InputError(
                f"{flag} cannot be {limit:g}. Give a share above 0 and below 1, such as 0.05."
            )
    classes = model.classes
    renamed = names_today(model.data, classes, map(nfc, max_pass))
    by_label: dict[int, float] = {}
    for typed, limit in max_pass.items():
        name = renamed.get(nfc(typed), nfc(typed))
        if name not in classes:
            raise unknown("class", name, classes)
        label = classes.index(name)
        by_label[label] = min(limit, by_label.get(label, limit))
    return Limits(max_error, by_label)


def checks_of(model: Model, inputs: Inputs, names: Sequence[str], together: np.ndarray) -> Checks:
    """The model's answers. Images with one number in `together` are one burst.

    So are those whose features are alike, unless the inputs name their clips.
    """
    label_of = {name: label for label, name in enumerate(model.classes)}
    labels = np.array([label_of.get(name, STRANGER) for name in names])
    batches = [
        (features, logits.argmax(1), softmax(logits).max(1), familiarity)
        for _, features, (logits, familiarity) in model.answers(inputs, "Checking")
    ]
    features, predicted, confidences, familiarity = map(np.concatenate, zip(*batches, strict=True))
    ids = np.array(inputs.ids())
    bursts = groups = joined(together, ids)
    if inputs.clips is None:
        twins, alike = bursts_among(features, np.array(names), ids, model.state.head.statistics)
        bursts = joined(bursts, twins)
        groups = joined(bursts, alike)
    return Checks(labels, predicted, confidences, familiarity, bursts, groups)


def _give_promise(
    model: Model, checks: Checks, limits: Limits, is_learnt: np.ndarray, unknown_classes: list[str]
) -> dict[str, Any]:
    """Measure it on the bursts that the model has not learnt. Returns what `--json` adds."""
    is_left_out = np.isin(checks.bursts, checks.bursts[is_learnt])
    if is_left_out.all():
        raise InputError(
            f"{model.name} has learnt each of these photos, or a near-duplicate of it. Give others."
        )
    if is_left_out.any():
        log.info(
            "Leaving out %d photos that the model has learnt, and %d near-duplicates of those.",
            is_learnt.sum(),
            (is_left_out & ~is_learnt).sum(),
        )
    checks = checks[~is_left_out]
    _announce_classes(checks, model.classes, unknown_classes)
    confidence = model.state.head.confidence
    threshold = confidence.threshold if confidence else None
    promise = promise_for(checks, limits, model.classes, threshold)
    model.make_promise(promise)
    _announce(promise, checks, model.classes)
    left_out = {"left_out": int(is_left_out.sum()), "unknown_classes": unknown_classes}
    return promise.summary(model.classes) | left_out


def _doubt_unrecorded(model: Model, source: str) -> None:
    if source in model.state.data.sources:
        raise InputError(
            f"{model.name} learnt from data called {source!r}, and has no history to tell which "
            "photos. Give photos that it has not learnt, under another name."
        )
    log.warning(
        "%s has no history of its photos. If it has learnt any of these, the promise is false.",
        model.name,
    )


def _announce_classes(checks: Checks, classes: list[str], unknown_classes: list[str]) -> None:
    if unknown_classes:
        log.info(
            "The model does not know %s, so each sure answer for those counts as wrong.",
            listing(unknown_classes),
        )
    present = set(checks.labels.tolist())
    if absent := [name for label, name in enumerate(classes) if label not in present]:
        log.warning(
            "No check photo is of %s, so the promise does not cover those.", listing(absent)
        )


def _announce(promise: Promise, checks: Checks, classes: list[str]) -> None:
    log.info(
        "Promised with %.0f%% confidence, for photos like these: %s.",
        100 * (1 - RISK),
        promise.in_words(classes),
    )
    log.info(
        "%.0f%% of the %d photos are sure. They count as %d, since a burst is one.",
        100 * promise.sure_share,
        promise.images,
        promise.bursts,
    )
    is_sure = promise.is_sure(checks.predicted, checks.confidences, checks.familiarity)
    passed_as = [term.passed_as for term in promise.terms if term.passed_as is not None]
    for label in passed_as:
        if (is_own := checks.labels == label).any():
            passed = (is_sure & (checks.predicted == label))[is_own].mean()
            log.log(
                logging.INFO if passed else logging.WARNING,
                "Of the photos that are %r, %.0f%% pass without a person.",
                classes[label],
                100 * passed,
            )
    if len(promise.terms) == len(passed_as) < len(classes):
        log.info("Nothing is promised of sure answers of other classes. For that, add --max-error.")
