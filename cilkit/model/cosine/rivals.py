"""How counterexamples lower the familiarity of images that are like them. No score changes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.solution import Solution
from cilkit.model.ruled_out import RuledOut
from cilkit.model.statistics import unit


@dataclass(frozen=True, eq=False)
class Rivals:
    """Each counterexample competes with an image's answer, as a class of one photo would."""

    solution: Solution
    directions: np.ndarray  # in the fine view, at unit length
    opposes: np.ndarray  # (classes, counterexamples): whether it speaks against that answer

    @classmethod
    def of(cls, ruled_out: RuledOut, solution: Solution, constants: Constants) -> Rivals:
        directions = unit((ruled_out.features - solution.centre) @ solution.fine_whitening)
        scores, _ = solution.similarities(ruled_out.features)
        return cls(solution, directions, _opposed(ruled_out, scores).T)

    def familiarity(
        self, features: np.ndarray, scores: np.ndarray, familiarity: np.ndarray
    ) -> np.ndarray:
        centred = features.astype(np.float32, copy=False) - self.solution.centre
        cosines = unit(centred @ self.solution.fine_whitening) @ self.directions.T
        closest = (cosines * self.opposes[scores.argmax(1)]).max(1)
        return familiarity - 4 * np.maximum(closest - 0.85 * np.maximum(scores.max(1), 0), 0)


def _opposed(ruled_out: RuledOut, scores: np.ndarray) -> np.ndarray:
    """ "None of these" also holds against later classes, but for the likeliest of them.

    If the photo's kind has become a class since, it is that one.
    """
    opposed = ruled_out.widened(scores.shape[1]).classes
    rows = np.flatnonzero(ruled_out.is_unknown & ~opposed.all(1))
    likeliest = np.where(opposed, -np.inf, scores)[rows].argmax(1)
    opposed[rows] = True
    opposed[rows, likeliest] = False
    return opposed
