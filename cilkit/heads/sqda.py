"""Streaming quadratic discriminant analysis: a covariance for each class, exact in any order."""

from typing import Any

import torch
from torch import Tensor

from cilkit.config import Momentum, settings
from cilkit.heads.base import StreamingHead, grown, mask_unseen
from cilkit.heads.slda import Epsilon
from cilkit.heads.statistics import ClassMeans, shrunk


@settings
class SqdaSettings:
    pooling: Momentum = 0.5  # how far each class's covariance moves towards the pooled one
    epsilon: Epsilon | None = None


class Sqda(StreamingHead):
    name = "sqda"
    Settings = SqdaSettings
    scatters: Tensor

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassMeans(width)
        self.register_buffer("scatters", torch.zeros(0, width, width, dtype=torch.float64))
        self._factors: list[Tensor] | None = None

    def update(self, features: Tensor, labels: Tensor) -> None:
        rows, owners = self.statistics.absorb(features, labels)
        self.scatters, self._factors = grown(self.scatters, len(self.statistics.counts)), None
        for label in labels.unique().tolist():
            own = rows[owners == label]
            self.scatters[label].addmm_(own.T, own)

    def _factorise(self) -> list[Tensor]:
        counts, epsilon, pooling = (
            self.statistics.counts,
            self.options.epsilon,
            self.options.pooling,
        )
        pooled = shrunk(self.scatters.sum(0), int(counts.sum()), epsilon)
        own = (
            shrunk(scatter, count, epsilon) if count > 1 else pooled
            for scatter, count in zip(self.scatters, counts.tolist(), strict=True)
        )
        return [torch.linalg.cholesky(covariance.lerp(pooled, pooling)) for covariance in own]

    def forward(self, features: Tensor) -> Tensor:
        self._factors = self._factors or self._factorise()
        scores = []
        for mean, factor in zip(self.statistics.means, self._factors, strict=True):
            white = torch.linalg.solve_triangular(factor, (features - mean).T, upper=False)
            scores.append(-white.square().sum(0) / 2 - factor.diagonal().log().sum())
        return mask_unseen(torch.stack(scores, 1), self.statistics.counts)
