"""Probes for a step of guesses.

A guess that is held out and confirmed may be wrong all the same. So held-out photos give only the
scores, and signs in the pool say how many of them count as missed.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cilkit.model.cosine.bursts import bursts_among
from cilkit.model.cosine.held_out import LARGEST_SHARE
from cilkit.model.cosine.probes import TEMPERATURES, Probes, highest_scores
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.predictions import softmax
from cilkit.model.state import State

_FOLDS = 4
_MOST_PROBES = 1000


def guessed_probes(
    whole: State,
    guesses: Guesses,
    classes: Sequence[str],
    rows: np.ndarray,
    taught: Callable[[np.ndarray], State],
) -> Probes:
    """`whole` is what `taught` gives for these `rows` of the pool."""
    photos = guesses.photos
    tested = rows[:_MOST_PROBES]
    folds, bursts = _folds(photos.features[tested], guesses.labels[tested], photos.ids[tested])
    if (folds < 0).all():
        return Probes.none()
    order, top_scores, familiarity = [], [], []
    for fold in np.unique(folds[folds >= 0]):
        order.append(np.flatnonzero(folds == fold))
        held = tested[order[-1]]
        judge = taught(np.setdiff1d(rows, held)).head.judge
        assert judge is not None
        scores, own = judge.solution.similarities(photos.features[held])
        top_scores.append(highest_scores(scores))
        familiarity.append(own)

    places, scores = np.concatenate(order), np.concatenate(top_scores)
    labels = whole.labels([classes[label] for label in guesses.labels[tested[places]]])
    is_missed = _spread_evenly(_doubts(scores, guesses.likely_error))
    assert whole.head.counts is not None
    return Probes(
        labels=labels,
        photos=photos.ids[tested[places]],
        top_scores=scores,
        familiarity=np.concatenate(familiarity).astype(np.float32),
        answers=np.where(is_missed, -1, labels),
        learnable=np.zeros(len(labels), bool),
        bursts=bursts[places],
        model_sizes=np.full_like(labels, whole.head.counts.sum()),
        noise_ratios=np.zeros(len(labels), np.float32),
        is_guessed=np.ones(len(labels), bool),
    )


def _folds(features: np.ndarray, labels: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each photo's fold, or −1 if too little of its class would be left, and its burst."""
    folds = np.full(len(labels), -1)
    if not len(labels):
        return folds, folds
    bursts, groups = bursts_among(features, labels, ids)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        dealt = (np.unique(groups[own], return_inverse=True)[1] + label) % _FOLDS
        folds[own] = np.where(np.bincount(dealt)[dealt] <= LARGEST_SHARE * len(own), dealt, -1)
    return folds, bursts


def _doubts(top_scores: np.ndarray, error: float) -> np.ndarray:
    """The chance that each answer is wrong, at the temperature at which that share of them is."""
    doubts = (1 - softmax(top_scores / temperature)[:, 0] for temperature in TEMPERATURES)
    return min(doubts, key=lambda doubt: abs(doubt.mean() - error))


def _spread_evenly(chances: np.ndarray) -> np.ndarray:
    """A draw with these chances and no luck: of any run of alike chances, their share comes up."""
    order = np.argsort(chances, kind="stable")
    is_drawn = np.zeros(len(chances), bool)
    is_drawn[order] = np.diff(chances[order].cumsum().round(), prepend=0) > 0
    return is_drawn
