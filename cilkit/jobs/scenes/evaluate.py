"""`cilkit eval --boxes`."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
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
    model = load(Artifact.open(path, *MODEL_KINDS), job)
    earlier = load(Artifact.open(baseline, *MODEL_KINDS), job) if baseline else None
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
        "min_confidence": _line_of(model),
        "split": chosen.split,
        "unknown_classes": unknown,
        "unscored_share": _unscored_share(chosen, unknown),
        "learnt": learnt,
    }
    if earlier:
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


def _guesses(model: Model, scenes: list[Scene]) -> Guesses:
    """The unsure ones too, since average precision ranks them all."""
    rows = model.find([scene.photo for scene in scenes], min_confidence=0)
    return [row.objects for row in rows]


def _outcomes(model: Model, scenes: list[Scene], guesses: Guesses) -> list[list[Outcome]]:
    """Of the objects that `predict --find` would give."""
    line = _line_of(model)
    return [
        outcomes_of(scene, [found for found in own if found.rank >= line], model.classes)
        for scene, own in zip(scenes, guesses, strict=True)
    ]


def _precisions(scenes: list[Scene], guesses: Guesses, classes: list[str]) -> dict[str, Any]:
    by_class = {name: average_precision(scenes, guesses, name) for name in classes}
    return {
        "map50": sum(by_class.values()) / len(by_class),
        "any_ap50": average_precision(scenes, guesses),
        "per_class": by_class,
    }


def _apart_from_learnt(model: Model, every: Chosen, is_asked_for: bool) -> tuple[Chosen, dict[str, Any]]:
    """Learnt scenes flatter the score, so they are in it only if asked for, or if none is left."""
    is_learnt = _are_learnt(model, every)
    rest = every.where([not learnt for learnt in is_learnt])
    in_scores = any(is_learnt) and (is_asked_for or set(rest.classes).isdisjoint(model.classes))
    return every if in_scores else rest, {"count": sum(is_learnt), "in_scores": in_scores}


def _are_learnt(model: Model, chosen: Chosen) -> list[bool]:
    """Scenes that no history holds are known only as a whole set."""
    if chosen.fingerprint() in model.state.data.fingerprints and not model.keeps_history:
        return [True] * len(chosen.scenes)
    return XXX


def _unscored_share(chosen: Chosen, unknown: list[str]) -> float:
    counts = Counter(chosen.labels)
    known_share = 1 - sum(counts[name] for name in unknown) / counts.total()
    return 1 - known_share * (1 - chosen.skipped_share)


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
        "map50_after": sum(after[name] for name in shared) / len(shared),
        "any_ap50_before": before["any_ap50"],
        "per_class": {
            name: {"before": before["per_class"].get(name), "after": after[name]} for name in after
        },
        "removed_classes": [name for name in dict.fromkeys(known) if name not in model.classes],
    }
