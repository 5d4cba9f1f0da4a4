"""Scoring by class means under one covariance: solved in float64, and safe to apply in float32."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.heads.base import StreamingHead, mask_unseen
from cilkit.heads.statistics import ClassMeans

# All of it would be unbiased, but a small class's noisy score would then win too often by chance.
_REFUNDED = 0.8


@dataclass(frozen=True)
class _Solution:
    centre: Tensor  # taking it away changes no ranking, and keeps the scores small
    whitening: Tensor
    means: Tensor  # centred and whitened
    offset: Tensor
    directions: Tensor
    noise: Tensor  # the squared distance by which each mean is expected to be off


class Discriminant(StreamingHead):
    by_class: ClassVar[tuple[str, ...]] = ("statistics.counts", "statistics.means")
    statistics: ClassMeans
    _solution: _Solution | None = None  # set it to None whenever the statistics change

    def covariance(self) -> Tensor:
        raise NotImplementedError

    def spread_within(self, whitening: Tensor) -> float:
        """The mean squared distance of a whitened sample from its class, or 0 to ignore it."""
        return 0

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self._forget_solution()
        super().load_state_dict(*arguments, **options)

    def _forget_solution(self) -> None:
        self._solution = None

    def _solve(self, dtype: torch.dtype) -> _Solution:
        if self._solution is None or self._solution.centre.dtype != dtype:
            seen = self.statistics.means[self.statistics.counts > 0]
            centre, whitening = seen.mean(0), whitening_of(self.covariance())
            means = (self.statistics.means - centre) @ whitening
            # Angles are taken from near the centre, so that a lone class has a direction too.
            offset = centre @ whitening / (len(seen) + 1)
            noise = self.spread_within(whitening) / self.statistics.counts.double().clamp(min=1)
            parts = centre, whitening, means, offset, normalize(means + offset), noise
            self._solution = _Solution(*(part.to(dtype) for part in parts))
        return self._solution

    def _whiten(self, features: Tensor) -> Tensor:
        solved = self._solve(features.dtype)
        return (features - solved.centre) @ solved.whitening

    def _linear_scores(self, white: Tensor) -> Tensor:
        """A mean of few samples seems far from everything, so its class gets that back."""
        solved = self._solve(white.dtype)
        bias = (_REFUNDED * solved.noise - solved.means.square().sum(1)) / 2
        return mask_unseen(white @ solved.means.T + bias, self.statistics.counts)

    def forward(self, features: Tensor) -> Tensor:
        return self._linear_scores(self._whiten(features))

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        """The cosine to the nearest class, which tells strangers apart better than the distance."""
        solved = self._solve(features.dtype)
        white = self._whiten(features) + solved.offset
        return mask_unseen(normalize(white) @ solved.directions.T, self.statistics.counts).amax(1)


def whitening_of(covariance: Tensor) -> Tensor:
    """The triangular W for which x @ W has unit covariance."""
    identity = torch.eye(len(covariance)).to(covariance)
    factor = torch.linalg.cholesky(covariance)
    return torch.linalg.solve_triangular(factor.T, identity, upper=True)
