"""The cosine head's scores, from its solved matrices.

The same lines serve torch's tensors and NumPy's arrays, so `predict` can answer without torch.
"""

from dataclasses import dataclass
from typing import Any

USUAL_TEMPERATURE = 0.03  # it gives a model with no probes a fair confidence
_OFF_SPAN_WEIGHT = 0.1  # what a direction in which no two classes differ counts for familiarity

Array = Any


@dataclass(frozen=True)
class Solution:
    """A class's score is its fine cosine, plus a linear function of the coarse direction."""

    centre: Array
    fine_whitening: Array
    directions: Array  # of the class means in the fine view, at unit length
    span: Array  # orthonormal columns that span those directions
    fine_shares: Array  # how much of each class's score the fine cosine makes up
    coarse_whitening: Array
    coarse_weight: Array  # (classes, coarse width)
    coarse_bias: Array

    def scores(self, features: Array) -> Array:
        """About 1 at a class's mean, and 0 for what has nothing in common with it."""
        centred = features - self.centre
        fine = _unit(centred @ self.fine_whitening)
        coarse = _unit(centred[:, : len(self.coarse_whitening)] @ self.coarse_whitening)
        by_photos = self.fine_shares * (fine @ self.directions.T)
        return by_photos + coarse @ self.coarse_weight.T + self.coarse_bias

    def familiarity(self, features: Array, top_scores: Array) -> Array:
        """The top score, as if the image's background and other oddities were mostly absent."""
        if not self.span.shape[1]:  # only words so far
            return top_scores
        fine = _unit((features - self.centre) @ self.fine_whitening)
        inside = ((fine @ self.span) ** 2).sum(1)
        return top_scores / (inside + _OFF_SPAN_WEIGHT * (1 - inside)) ** 0.5


def _unit(rows: Array) -> Array:
    lengths = (rows**2).sum(1) ** 0.5
    return rows / lengths[:, None].clip(min=1e-12)
