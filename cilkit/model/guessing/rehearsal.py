"""What a model of the guesses answers for guessed photos that it has not learnt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cilkit.model.cosine.bursts import bursts_among
from cilkit.model.cosine.held_out import GROUP_SHARE, LARGEST_SHARE
from cilkit.model.cosine.probes import highest_scores
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.state import State

_FOLDS = 4
_MOST_REHEARSED = 1000


@dataclass(frozen=True, eq=False)
class Rehearsal:
    rows: np.ndarray  # of the pool
    labels: np.ndarray  # their guesses
    bursts: np.ndarray
    answers: np.ndarray
    top_scores: np.ndarray  # as probes keep them
    familiarity: np.ndarray

    @classmethod
    def of(
        cls,
        guesses: Guesses,
        classes: Sequence[str],
        rows: np.ndarray,
        taught: Callable[[np.ndarray], State],
    ) -> Self:
        """Of these `rows` of the pool, a quarter at a time. `taught` learns any of them."""
        photos, tested = guesses.photos, rows[:_MOST_REHEARSED]
        folds, bursts = _folds(photos.features[tested], guesses.labels[tested], photos.ids[tested])
        scores = np.zeros((len(tested), len(classes)), np.float32)
        familiarity = np.zeros(len(tested), np.float32)
        for fold in np.unique(folds[folds >= 0]):
            is_held = folds == fold
            state = taught(np.setdiff1d(rows, tested[is_held]))
            assert state.head.judge is not None
            own, familiarity[is_held] = state.head.judge.solution.similarities(
                photos.features[tested[is_held]]
            )
            scores[is_held] = own[:, state.labels(classes)]
        kept = np.flatnonzero(folds >= 0)
        scored = (scores[kept].argmax(1), highest_scores(scores[kept]), familiarity[kept])
        return cls(tested[kept], guesses.labels[tested[kept]], bursts[kept], *scored)

    @property
    def is_slip(self) -> np.ndarray:
        return self.answers != self.labels

    def lead_over(self, old_answers: np.ndarray) -> tuple[float, float]:
        """How much more often it repeats a guess than the old model does, and the standard error.

        That would be the gain if the guesses were true. Every class counts the same.
        """
        wins = (old_answers[self.rows] != self.labels).astype(float) - self.is_slip
        shares = 1 / np.bincount(self.labels)[self.labels] / len(np.unique(self.labels))
        return float(shares @ wins), float(np.linalg.norm(shares * wins))


def _folds(features: np.ndarray, labels: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each photo's fold, or −1 if too little of its class would be left, and its burst."""
    folds = np.full(len(labels), -1)
    if not len(labels):
        return folds, folds
    bursts, groups = bursts_among(features, labels, ids, group_share=GROUP_SHARE)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        dealt = (np.unique(groups[own], return_inverse=True)[1] + label) % _FOLDS
        folds[own] = np.where(np.bincount(dealt)[dealt] <= LARGEST_SHARE * len(own), dealt, -1)
    return folds, bursts
