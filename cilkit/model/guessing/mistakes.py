"""How often a model of guesses will be wrong, and probes that say so.

A guess that is held out and confirmed may be wrong all the same. So held-out photos give only the
scores, and signs in the pool say how many of them count as missed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cilkit.model.cosine.probes import TEMPERATURES, Probes
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.guessing.rehearsal import Rehearsal
from cilkit.model.predictions import softmax
from cilkit.model.state import State


class Checked(NamedTuple):
    """What real labels say of the guesses that differ from the old model's answers."""

    right: int = 0
    wrong: int = 0


class Signs(NamedTuple):
    """The first two show wrong guesses, and the last that right ones teach little."""

    unbacked: float  # the share of guesses that neither the old model nor a name gives
    unlikely: float  # of a class's guesses, those whose neighbourhood suggests another class
    scarcity: float  # one over the number of a class's guesses


# `python -m benchmarks.upgrade.tuning` fits these.
ERROR_FOR_SIGNS = Signs(unbacked=0.55, unlikely=0.33, scarcity=0.36)
_LEAST_ERROR_FOR_SLIPS = 0.5  # the whole model has more photos than one that is rehearsed
_DOUBT_IN_LABELS = 4  # unbacked guesses count as half wrong, as firmly as so many labels would say


def signs_of(guesses: Guesses, checked: Checked) -> Signs:
    counts = np.bincount(guesses.labels, minlength=len(guesses.support))
    wrong_share = (checked.wrong + _DOUBT_IN_LABELS / 2) / (sum(checked) + _DOUBT_IN_LABELS)
    return Signs(
        unbacked=2 * wrong_share * float(1 - guesses.is_backed.mean()),
        unlikely=float(guesses.by_class(~guesses.is_likeliest)[counts > 0].mean()),
        scarcity=float(np.mean(1 / (counts + 1))),
    )


def guessed_probes(
    whole: State, guesses: Guesses, classes: Sequence[str], rehearsal: Rehearsal, checked: Checked
) -> Probes:
    """`whole` has learnt all the guesses."""
    if not len(rehearsal.rows):
        return Probes.none()
    labels = whole.labels([classes[label] for label in rehearsal.labels])
    by_signs = float(np.dot(ERROR_FOR_SIGNS, signs_of(guesses, checked)))
    error = max(by_signs, _LEAST_ERROR_FOR_SLIPS * float(rehearsal.is_slip.mean()))
    assert whole.head.counts is not None
    shares = whole.head.counts[labels] / np.bincount(labels)[labels]  # as `expected` weighs them
    is_missed = _spread_evenly(_doubts(rehearsal.top_scores, shares, error))
    return Probes(
        labels=labels,
        photos=guesses.photos.ids[rehearsal.rows],
        top_scores=rehearsal.top_scores,
        familiarity=rehearsal.familiarity,
        answers=np.where(is_missed, -1, labels),
        learnable=np.zeros(len(labels), bool),
        bursts=rehearsal.bursts,
        model_sizes=np.full_like(labels, whole.head.counts.sum()),
        noise_ratios=np.zeros(len(labels), np.float32),
        is_guessed=np.ones(len(labels), bool),
    )


def _doubts(top_scores: np.ndarray, shares: np.ndarray, error: float) -> np.ndarray:
    """The chance that each answer is wrong, at the temperature at which that share of them is."""
    doubts = (1 - softmax(top_scores / temperature)[:, 0] for temperature in TEMPERATURES)
    return min(doubts, key=lambda doubt: abs(np.average(doubt, weights=shares) - error))


def _spread_evenly(chances: np.ndarray) -> np.ndarray:
    """A draw with these chances and no luck: of any run of alike chances, their share comes up."""
    order = np.argsort(chances, kind="stable")
    is_drawn = np.zeros(len(chances), bool)
    is_drawn[order] = np.diff(chances[order].cumsum().round(), prepend=0) > 0
    return is_drawn
