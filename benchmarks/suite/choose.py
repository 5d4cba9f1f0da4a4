"""Checks the defaults by leaving one set out. It reads no test photo.

For each set, the candidate that does best on folds of the other sets is scored on that set's.
"""

from collections.abc import Callable
from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.suite.kept import Kept
from benchmarks.suite.tables import Table
from benchmarks.suite.trials import balanced, outcome_of
from cilkit.model.cosine import bursts
from cilkit.model.cosine.constants import Constants

# In each, the default comes first.
RIDGES = {
    "0.15 × noise": Constants(),
    "0.3 × noise": Constants(fine_ridge=0.3),
    **{f"{ridge}": Constants(fine_ridge=ridge, noise_power=0) for ridge in (0.15, 0.5, 1.5)},
}
BURSTS = {"0.5 to 0.2": (0.5, 0.2), **{f"{least}": (least, least) for least in (0.2, 0.35, 0.5)}}


def _error_with_ridge(kept: Kept, folds: int, constants: Constants) -> float:
    own = replace(kept, constants=constants)
    return 100 - np.mean([balanced(own.answers(a, b), b) for a, b in kept.exams(folds)])


def _miss_with_bursts(kept: Kept, folds: int, correlations: tuple[float, float]) -> float:
    with mock.patch.object(bursts, "_LEAST_CORRELATIONS", correlations):
        outcomes = [outcome_of(kept.model(train), scored) for train, scored in kept.exams(folds)]
    return abs(np.mean([outcome.expected - outcome.top1 for outcome in outcomes]))


def _left_out(sets: list[Kept], folds: int, candidates: dict, loss: Callable) -> list[list[str]]:
    losses = np.array([[loss(kept, folds, each) for each in candidates.values()] for kept in sets])
    names = np.array([kept.name for kept in sets])
    rows = []
    for name in dict.fromkeys(names):
        chosen = losses[names != name].mean(0).argmin()
        own = losses[names == name].mean(0)
        rows.append([f"{list(candidates)[chosen]}: {own[chosen]:.1f}", f"{own[0]:.1f}"])
    return rows


def defaults(sets: list[Kept], folds: int) -> Table:
    folds = folds or 4
    ridges = _left_out(sets, folds, RIDGES, _error_with_ridge)
    cuts = _left_out(sets, folds, BURSTS, _miss_with_bursts)
    names = dict.fromkeys(kept.name for kept in sets)
    rows = [[name, *one, *other] for name, one, other in zip(names, ridges, cuts, strict=True)]
    header = ["Left out", "Others' ridge: error", "Default's", "Others' bursts: miss", "Default's"]
    return header, rows
