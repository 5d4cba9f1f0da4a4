"""How counterexamples lower the familiarity of images that are like them. No score changes.

An image's *residual* is how it departs from the mean of its answer, in the fine view. Those of a
class's own photos are noise, while an unknown kind departs in the same way every time.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cilkit.model.calibration import KNOWN_REJECTED
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.solution import Solution
from cilkit.model.ruled_out import RuledOut
from cilkit.model.statistics import Statistics, unit

_LEAST_SCALE = 0.02
_HIGHEST_LEVEL = 0.9  # so that a counterexample itself is always rejected
_NARROW_VARIANCE = 3  # over the width: narrow vectors correlate more by chance


@dataclass(frozen=True, eq=False)
class Rivals:
    """`levels` and `gains` have a row for each class, and a column for each counterexample."""

    means: np.ndarray  # of the classes, in the fine view
    residuals: np.ndarray  # of the counterexamples, at unit length
    levels: np.ndarray  # a cosine between residuals is chance up to this
    gains: np.ndarray  # the familiarity lost for each unit above it; 0 if it allows that class
    relief: float  # all images gain this, which makes up for the known ones that lose by chance

    @classmethod
    def of(
        cls,
        ruled_out: RuledOut,
        solution: Solution,
        statistics: Statistics,
        constants: Constants,
        known: np.ndarray,
    ) -> Rivals:
        """`known` has the familiarity of some new photos of its classes."""
        scores, _ = solution.similarities(ruled_out.features)
        opposed = _opposed(ruled_out, scores)
        nearest = np.where(opposed, scores, -np.inf).argmax(1)
        means = solution.directions * solution.fine_lengths[:, None]
        residuals = _residuals(ruled_out.features, means[nearest], solution)

        # The highest of many chance cosines grows with their number. Twins count as one.
        twins = np.square(residuals @ residuals.T).sum(1).clip(1)
        growth = np.log1p((1 / twins).sum())
        variance = constants.chance_variance + constants.unseen_variance / (statistics.freedom + 10)
        # Where photos hardly vary, as from a fixed camera, a little familiarity is a lot.
        spread = np.ptp(np.quantile(known, [KNOWN_REJECTED, 0.5])) if len(known) else np.inf
        scale = float(np.clip(spread / constants.least_spread, _LEAST_SCALE, 1))
        relief = float(scale * constants.counter_relief * growth * np.sqrt(variance))
        deviations = constants.counter_level + constants.counter_growth * growth
        level = deviations * np.sqrt(max(variance, _NARROW_VARIANCE / statistics.width))
        # Two residuals from one mean also share its error.
        shared = (np.arange(len(means))[:, None] == nearest) / (1 + statistics.counts[:, None])
        levels = np.hypot(level, shared).clip(max=_HIGHEST_LEVEL).astype(np.float32)
        gains = opposed.T * (scale * constants.counter_gain / (1 - levels))
        return cls(means, residuals, levels, gains, relief)

    def change(self, features: np.ndarray, answers: np.ndarray, solution: Solution) -> np.ndarray:
        """In the familiarity of images that get these answers."""
        cosines = _residuals(features, self.means[answers], solution) @ self.residuals.T
        losses = (cosines - self.levels[answers]) * self.gains[answers]
        return self.relief - losses.max(1).clip(0)


def _residuals(features: np.ndarray, means: np.ndarray, solution: Solution) -> np.ndarray:
    centred = features.astype(np.float32, copy=False) - solution.centre
    return unit(centred @ solution.fine_whitening - means)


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
