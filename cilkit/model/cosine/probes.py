"""What held-out photos scored, kept so that every later step can calibrate on all of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cilkit.data.samples import NO_ID
from cilkit.model.calibration import Confidence, best_temperature, reject_threshold

SCORES_KEPT = 32  # on hard data, many classes take a little of the probability each
_NO_RIVAL = -1e4  # a score where the model had too few classes; stored numbers must be finite
_MOST_PROBES = 5000
_TEMPERATURES = np.logspace(-2.5, -0.5, 81)


@dataclass(frozen=True, eq=False)
class Probes:
    """A few numbers for each probe, and none of its features."""

    labels: np.ndarray
    photos: np.ndarray  # their ids, which are stored only together with a history
    top_scores: np.ndarray  # the highest first
    familiarity: np.ndarray
    hits: np.ndarray
    model_sizes: np.ndarray  # how many classes the model had then

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        photos: np.ndarray,
        top_scores: np.ndarray,
        familiarity: np.ndarray,
        hits: np.ndarray,
        classes: int,
    ) -> Probes:
        """Probes of a model of this many classes. `top_scores` may have fewer columns."""
        padded = np.full((len(labels), SCORES_KEPT), _NO_RIVAL, np.float32)
        padded[:, : top_scores.shape[1]] = np.maximum(top_scores, _NO_RIVAL)
        return cls(labels, photos, padded, familiarity, hits, np.full_like(labels, classes))

    @classmethod
    def none(cls) -> Probes:
        ids = np.zeros(0, np.int64)
        return cls.of(ids, ids, np.zeros((0, 0)), np.zeros(0, np.float32), np.zeros(0, bool), 0)

    def __getitem__(self, which: np.ndarray) -> Probes:
        return Probes(**{name: column[which] for name, column in vars(self).items()})

    def plus(self, later: Probes) -> Probes:
        """A photo that is in both keeps its later scores."""
        earlier = self[~np.isin(self.photos, later.photos) | (self.photos == NO_ID)]
        columns = zip(vars(earlier).values(), vars(later).values(), strict=True)
        both = Probes(*map(np.concatenate, columns))
        if len(both.labels) <= _MOST_PROBES:
            return both
        # Evenly, so that every step keeps its share.
        return both[np.linspace(0, len(both.labels) - 1, _MOST_PROBES).astype(int)]

    def merged(self, other: Probes, places: np.ndarray) -> Probes:
        """Probes that both have, from a common ancestor, count once."""
        own = set(self.signatures())
        is_new = np.array([signature not in own for signature in other.signatures()], bool)
        return self.plus(replace(other, labels=places[other.labels])[is_new])

    def signatures(self) -> list[tuple[float, float]]:
        """What tells one probe from another, and survives every correction."""
        return list(zip(self.top_scores[:, 0].tolist(), self.familiarity.tolist(), strict=True))

    def without_ids(self) -> Probes:
        return replace(self, photos=np.full_like(self.photos, NO_ID))

    def relabelled(self, labels: np.ndarray, is_moved: np.ndarray) -> Probes:
        """With these labels, and without the probes whose label is −1.

        A moved one's hit was judged by another label, so it counts for the threshold and no more.
        """
        top_scores = self.top_scores.copy()
        top_scores[is_moved, 1:] = _NO_RIVAL
        return replace(self, labels=labels, top_scores=top_scores)[labels >= 0]

    def confidence(self, usual_temperature: float) -> Confidence | None:
        """What the probes say, or None without any. The temperature multiplies the usual one."""
        if not len(self.labels):
            return None
        # Scores drift as classes arrive, so a probe counts by the square of its model's size.
        weights = np.square(self.model_sizes / self.model_sizes.max())
        temperature = usual_temperature
        rivalled = self.top_scores[:, 1] > _NO_RIVAL
        if rivalled.any():
            scores = self.top_scores[rivalled].astype(np.float64)
            gaps = scores[:, 1:] - scores[:, :1]
            hits = self.hits[rivalled]
            temperature = best_temperature(gaps, hits, weights[rivalled], _TEMPERATURES)
        threshold = reject_threshold(self.familiarity, weights)
        return Confidence(temperature / usual_temperature, threshold, len(self.labels))
