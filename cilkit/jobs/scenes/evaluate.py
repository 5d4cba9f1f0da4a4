"""`cilkit eval --boxes`."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from cilkit.data.boxes import Scene
from cilkit.errors import InputError
from cilkit.jobs.data_choice import Past
from cilkit.jobs.scenes.choice import Chosen, SceneChoice
from cilkit.jobs.scenes.report import report_page
from cilkit.model.model import Model, load
from cilkit.model.regions.found import Found
from cilkit.model.regions.outcomes import Outcome, outcomes_of, tally
from cilkit.model.regions.scoring import average_precision
from cilkit.runtime import ranks
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.files import check_new_file, write_file
from cilkit.storage.inheritance import names_today

log = logging.getLogger(__name__)

Guesses = list[list[Found]]  # for each scene


def evaluate_scenes(
    path: Path,
    choice: SceneChoice,
    job: RunOptions,
    split: str | None = None,
    baseline: Path | None = None,
    report: Path | None = None,
) -> dict[str, Any]:
    """What `eval --boxes --json` prints. With `report`, a page of the mistakes is written too."""
    if report:
        ranks.by_leader(lambda: check_new_file(report, ".html", job.force, flag="--report"))
    model = _finder(path, job)
    earlier = _finder(baseline, job) if baseline else None
    every = choice.testing(Past.of(model), split)
    chosen, learnt = _apart_from_learnt(model, every, is_asked_for=split == "train")
    scenes = chosen.scenes
    unknown = sorted(set(chosen.classes).difference(model.classes))
    scored = sorted(set(chosen.classes).difference(unknown))
    todays = _todays_names(earlier, model, scored) if earlier else {}

    guesses = _guesses(model, scenes)
    outcomes = _outcomes(model, scenes, guesses)
    summary = {
        **_precisions(scenes, guesses, scored),
        **tally(scenes, outcomes, model.classes),
        "min_confidence": model.min_confidence,
        "split": chosen.split,
        "unknown_classes": unknown,
        "unscored_share": _unscored_share(chosen, unknown),
        "learnt": learnt,
    }
    if earlier:
        if flattering := sum(chosen.are_learnt_by(earlier)):
            log.warning("%s has learnt %d of these scenes.", earlier.name, flattering)
        before = [
            [replace(found, label=todays[found.label]) for found in own]
            for own in _guesses(earlier, scenes)
        ]
        summary["baseline"] = _changes(scenes, before, summary, list(todays.values()), model)
    summary["mistakes"] = [
        {"path": str(scene.photo), **asdict(outcome)}
        for scene, own in zip(scenes, outcomes, strict=True)
        for outcome in own
        if outcome.is_mistake
    ]
    if report and ranks.leads():
        names = {
            "model": path.resolve().name,
            "baseline": baseline.resolve().name if baseline else None,
            "data": choice.data.name,
        }
        write_file(report, report_page(names, summary, scenes, outcomes, model), replace=job.force)
        log.info("See the mistakes in %s.", report)
    return summary


def _finder(path: Path, job: RunOptions) -> Model:
    model = load(Artifact.open(path, *MODEL_KINDS), job)
    model.check_can_find()
    return model


def _guesses(model: Model, scenes: list[Scene]) -> Guesses:
    """The unsure ones too, since average precision ranks them all."""
    rows = model.find([scene.photo for scene in scenes], min_confidence=0)
    return [row.objects for row in rows]


def _outcomes(model: Model, scenes: list[Scene], guesses: Guesses) -> list[list[Outcome]]:
    """Of the objects that `predict --find` would give."""
    line, known = model.min_confidence, model.classes
    return [
        outcomes_of(scene, [found for found in own if found.confidence >= line], known)
        for scene, own in zip(scenes, guesses, strict=True)
    ]


def _precisions(scenes: list[Scene], guesses: Guesses, classes: list[str]) -> dict[str, Any]:
    by_class = {name: average_precision(scenes, guesses, name) for name in classes}
    return {
        "map50": fmean(by_class.values()),
        "any_ap50": average_precision(scenes, guesses),
        "per_class": by_class,
    }


def _apart_from_learnt(
    model: Model, every: Chosen, is_asked_for: bool
) -> tuple[Chosen, dict[str, Any]]:
    """Learnt scenes flatter the score, so they are in it only if asked for, or if none is left."""
    is_learnt = every.are_learnt_by(model)
    rest = every.where([not learnt for learnt in is_learnt])
    in_scores = any(is_learnt) and (is_asked_for or set(rest.classes).isdisjoint(model.classes))
    return every if in_scores else rest, {"count": sum(is_learnt), "in_scores": in_scores}


def _unscored_share(chosen: Chosen, unknown: list[str]) -> float:
    counts = Counter(chosen.labels)
    known_share = 1 - sum(counts[name] for name in unknown) / counts.total()
    return 1 - known_share * chosen.readable_share


def _todays_names(baseline: Model, model: Model, scored: list[str]) -> dict[str, str]:
    """For each class of the baseline, the name that it has in the model."""
    new_names = names_today(model.state.data, model.classes, baseline.classes)
    todays = {name: new_names.get(name, name) for name in baseline.classes}
    if set(todays.values()).isdisjoint(scored):
        raise InputError(
            f"The baseline {baseline.name} knows none of the classes that are being scored. Add "
            "test scenes of its classes."
        )
    return todays


def _changes(
    scenes: list[Scene], guesses: Guesses, now: dict[str, Any], known: list[str], model: Model
) -> dict[str, Any]:
    """`guesses` and the `known` classes are the baseline's."""
    after = now["per_class"]
    shared = [name for name in after if name in known]
    before = _precisions(scenes, guesses, shared)
    return {
        "map50_before": before["map50"],
        "map50_after": fmean(after[name] for name in shared),
        "any_ap50_before": before["any_ap50"],
        "per_class": {
            name: {"before": before["per_class"].get(name), "after": after[name]} for name in after
        },
        "removed_classes": [name for name in dict.fromkeys(known) if name not in model.classes],
    }
