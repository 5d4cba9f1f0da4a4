"""Scoring by class means under one covariance: solved in float64, and safe to apply in float32."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.model.exposures import Exposure
from cilkit.networks.matrices import whitening_of
from cilkit.papers.heads.base import Head, mask_unseen
from cilkit.papers.heads.statistics import ClassMeans

# A mean of few samples is off by chance, so it seems far from everything. This share of that error
# is taken off its distances. All of it would be unbiased, but a small class's noisy score would
# then win too often.
_MEAN_ERROR_CORRECTED = 0.8


@dataclass(frozen=True)
class Solution:
    """All that scoring needs, computed once from the statistics."""

    centre: Tensor  # of the class means; taking it away changes no ranking, and keeps scores small
    whitening: Tensor
    means: Tensor  # centred and whitened
    offset: Tensor  # from the point that angles are taken at to the centre, whitened
    directions: Tensor  # of the means from that point, at unit length
    mean_errors: Tensor  # the squared distance by which each mean is expected to be off


class Discriminant(Head):
    """A subclass keeps the `statistics`, and says which `covariance` they give."""

    by_class: ClassVar[tuple[str, ...]] = ("statistics.counts", "statistics.means")
    audited: ClassVar[tuple[str, ...]] = by_class
    has_class_means = True

    statistics: ClassMeans
    _solution: Solution | None = None

    def covariance(self) -> Tensor:
        raise NotImplementedError

    def spread_within(self, whitening: Tensor) -> float:
        """The mean squared distance of a whitened sample from its class, or 0 to ignore it."""
        return 0

    def noise_gain(self, sample_weight: float = 1) -> float:
        """By how much whitening multiplies an unseen sample's squared distance from its class.

        `sample_weight` is what one learnt sample counts for in the covariance.
        """
        return 1

    def forward(self, features: Tensor) -> Tensor:
        return self.linear_scores(self.whiten(features))

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        """The cosine to the nearest class, which shows unknown ones better than the distance."""
        solution = self.solution(features.dtype)
        directions = normalize(self.whiten(features) + solution.offset)
        return mask_unseen(directions @ solution.directions.T, self.statistics.counts).amax(1)

    def whiten(self, features: Tensor) -> Tensor:
        solution = self.solution(features.dtype)
        return (features - solution.centre) @ solution.whitening

    def linear_scores(self, white: Tensor) -> Tensor:
        """Minus half the squared distance to each mean, up to a constant for each image."""
        solution = self.solution(white.dtype)
        correction = _MEAN_ERROR_CORRECTED * solution.mean_errors
        bias = (correction - solution.means.square().sum(1)) / 2
        return mask_unseen(white @ solution.means.T + bias, self.statistics.counts)

    def solution(self, dtype: torch.dtype) -> Solution:
        if self._solution is None or self._solution.centre.dtype != dtype:
            self._solution = self._solve(dtype)
        return self._solution

    def forget_solution(self) -> None:
        """Call this whenever the statistics change."""
        self._solution = None

    def _solve(self, dtype: torch.dtype) -> Solution:
        counts = self.statistics.counts
        seen = self.statistics.means[counts > 0]
        centre = seen.mean(0)
        whitening = whitening_of(self.covariance())
        means = (self.statistics.means - centre) @ whitening
        # Angles are taken from near the centre, so that a lone class has a direction too.
        offset = centre @ whitening / (len(seen) + 1)
        mean_errors = self.spread_within(whitening) / counts.double().clamp(min=1)
        return Solution(
            centre=centre.to(dtype),
            whitening=whitening.to(dtype),
            means=means.to(dtype),
            offset=offset.to(dtype),
            directions=normalize(means + offset).to(dtype),
            mean_errors=mean_errors.to(dtype),
        )

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self.forget_solution()
        super().load_state_dict(*arguments, **options)

    def exposures(self) -> Iterator[Exposure]:
        return self.statistics.exposures()
