"""The tables that cover every set. Each function gives a header and rows."""

from collections import defaultdict
from dataclasses import astuple, replace
from functools import cache

import numpy as np

from benchmarks.suite import trials
from benchmarks.suite.kept import Kept, Photos
from benchmarks.suite.trials import WAYS, Outcome

Table = tuple[list[str], list[list]]
_ADDED = 10  # photos, to each class that gets more


@cache
def _outcomes(kept: Kept, folds: int) -> dict[str, list[Outcome]]:
    by_way = defaultdict(list)
    for way, outcome in trials.outcomes(kept, folds):
        by_way[way].append(outcome)
    return by_way


def _mean(outcomes: list[Outcome]) -> Outcome:
    return Outcome(*np.mean(list(map(astuple, outcomes)), 0))


def _row(kept: Kept, *cells: float | str) -> list[str]:
    shown = [cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells]
    return [f"{kept.name}, `{kept.backbone}`", *shown]


def accuracy(sets: list[Kept], folds: int) -> Table:
    rows = []
    for kept in sets:
        every, _, five, _ = (_mean(_outcomes(kept, folds)[way]) for way in WAYS)
        logistic = trials.logistic_balanced(kept, folds)
        rows.append(_row(kept, every.top1, five.top1, every.balanced, logistic))
    return ["Set", "Top-1", "With five", "Balanced", "Logistic regression's"], rows


def confidence(sets: list[Kept], folds: int) -> Table:
    """With all photos. A pair is at once, then in three steps."""
    rows = []
    for kept in sets:
        once, steps = (_mean(_outcomes(kept, folds)[way]) for way in WAYS[:2])
        pairs = [
            f"{once.confidence - once.top1:+.1f}, {steps.confidence - steps.top1:+.1f}",
            f"{once.ece:.3f}, {steps.ece:.3f}",
            f"{once.rejected:.1f}, {steps.rejected:.1f}",
            f"{once.expected - once.top1:+.1f}, {steps.expected - steps.top1:+.1f}",
        ]
        rows.append(_row(kept, *pairs, *trials.suspects(kept)))
    header = ["Set", "Confidence − top-1", "ECE", "Rejected", "Expected − top-1"]
    return [*header, "Suspect", "Flips found"], rows


def expected(sets: list[Kept], folds: int) -> Table:
    rows = []
    for way in WAYS:
        every = [outcome for kept in sets for outcome in _outcomes(kept, folds)[way]]
        told = [outcome for outcome in every if not np.isnan(outcome.expected)]
        means = np.mean(
            [(abs(o.confidence - o.top1), abs(o.expected - o.top1), o.high - o.low) for o in told],
            0,
        )
        held = sum(outcome.low <= outcome.top1 <= outcome.high for outcome in told)
        rows.append([way, *(f"{mean:.1f}" for mean in means), f"{held} of {len(every)}"])
    return ["Photos", "Confidence off by", "Expected off by", "Width", "Range holds"], rows


def advice(sets: list[Kept], folds: int) -> Table:
    """What the advice says, beside what more photos then gain."""
    rows = []
    for kept in sets:
        draws = [(*exam, seed) for exam in kept.exams(folds) for seed in range(trials.DRAWS)]
        doublings = [np.nanmean([_doubling(kept, *d, share) for d in draws], 0) for share in (4, 2)]
        gains = np.nanmean([_class_gains(kept, *draw) for draw in draws], 0)
        rows.append(_row(kept, *(f"{one:.1f}, {other:.1f}" for one, other in [*doublings, gains])))
    header = ["Set", "Quarter to half: said, real", "Half to all: said, real"]
    return [*header, "Ten more: classes named, others"], rows


def _part(photos: Photos, divisor: int, seed: int) -> np.ndarray:
    _, labels, counts = np.unique(photos.labels, return_inverse=True, return_counts=True)
    return photos.places(seed) < counts[labels] / divisor


def _doubling(
    kept: Kept, train: Photos, scored: Photos, seed: int, divisor: int
) -> tuple[float, float]:
    fewer, more = (train[_part(train, own, seed)] for own in (divisor, divisor // 2))
    said = kept.model(fewer).check_up(()).advice
    before, after = ((kept.answers(own, scored) == scored.labels).mean() for own in (fewer, more))
    return 100 * said.gain_from_doubling if said else np.nan, 100 * (after - before)


def _class_gains(kept: Kept, train: Photos, scored: Photos, seed: int) -> tuple[float, float]:
    """From a quarter of the photos: the gain of the classes that are named, and of others."""
    places = train.places(seed)
    is_learnt = _part(train, 4, seed)
    said = kept.model(train[is_learnt]).check_up(()).advice
    if not said or not said.classes:
        return np.nan, np.nan
    named = [entry.label for entry in said.classes[: len(train.classes) // 3]]
    others = np.random.default_rng(seed).permutation(np.setdiff1d(train.classes, named))
    before = kept.answers(train[is_learnt], scored)

    def gain(names: np.ndarray) -> float:
        is_added = np.zeros(len(train), bool)
        for name in names:
            own = train.labels == name
            is_added |= own & (places < np.count_nonzero(own & is_learnt) + _ADDED)
        after = kept.answers(train[is_learnt | is_added], scored)
        own = np.isin(scored.labels, names)
        return trials.balanced(after[own], scored[own]) - trials.balanced(before[own], scored[own])

    groups = [others[at : at + len(named)] for at in range(0, len(others), len(named))]
    return gain(np.array(named)), float(np.mean([gain(group) for group in groups[:3]]))


def backbones(sets: list[Kept], folds: int) -> Table:
    """The gain over `best`, with all photos and with five. SigLIP 2 has only a cut of each set."""
    rows = []
    for best in (kept for kept in sets if kept.backbone == "best"):
        cells = []
        for name, needed in (("joined", "fast"), ("siglip2", "siglip2")):
            if replace(best, backbone=needed).has(folds):
                gains = _gains_over(best, replace(best, backbone=name), folds)
                cells.append(", ".join(f"{gain:+.1f}" for gain in gains))
            else:
                cells.append("")
        rows.append([best.name, *cells])
    return ["Gain over `best`: all, five", "Joined with `fast`", "SigLIP 2"], rows


def _gains_over(best: Kept, other: Kept, folds: int) -> np.ndarray:
    every = best.train if folds else best.train.joined(best.photos("test"))
    gains = []
    for train, scored in other.exams(folds):
        fives = [train.draw(5, seed) for seed in range(trials.DRAWS)]
        own = []
        for photos in (train, *fives):
            theirs = other.answers(photos, scored) == scored.labels
            ours = best.answers(every.like(photos), every.like(scored)) == scored.labels
            own.append(100 * (theirs.mean() - ours.mean()))
        gains.append([own[0], np.mean(own[1:])])
    return np.mean(gains, 0)
