"""Streaming quadratic discriminant analysis: a covariance for each class, exact in any order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.networks.matrices import shrunk, whitening_of
from cilkit.papers.heads.base import StreamingHead, mask_unseen
from cilkit.papers.heads.state import grown
from cilkit.papers.heads.statistics import ClassMeans
from cilkit.settings.heads import SqdaSettings


@dataclass(frozen=True)
class _Solution:
    means: Tensor
    whitenings: Tensor  # (classes, width, width)
    log_determinants: Tensor  # of the whitenings


class Sqda(StreamingHead):
    name = "sqda"
    Settings = SqdaSettings
    by_class = ("statistics.counts", "statistics.means", "scatters")
    audited = by_class
    scatters: Tensor

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassMeans(width)
        self.register_buffer("scatters", torch.zeros(0, width, width, dtype=torch.float64))
        self._solution: _Solution | None = None

    @property
    def can_merge(self) -> bool:
        return True

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        return 6 * 8 * classes * width**2

    def update(self, features: Tensor, labels: Tensor) -> None:
        self._solution = None
        rows = self.statistics.absorb(features, labels)
        self.scatters = grown(self.scatters, len(self.statistics.counts))
        for label in labels.unique().tolist():
            own = rows[labels == label]
            self.scatters[label].addmm_(own.T, own)

    def merge(self, other: "Sqda", places: Tensor) -> None:
        self._solution = None
        between = self.statistics.pool(other.statistics, places)
        self.scatters = grown(self.scatters, len(self.statistics.counts))
        self.scatters.index_add_(0, places, other.scatters)
        present = places[other.statistics.counts > 0]
        for label, row in zip(present.tolist(), between, strict=True):
            self.scatters[label].addr_(row, row)

    def join(self, source: int, target: int) -> None:
        self._solution = None
        between = self.statistics.join(source, target)
        self.scatters[target] += self.scatters[source] + between.T @ between
        self.scatters[source] = 0

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self._solution = None
        super().load_state_dict(*arguments, **options)

    def exposures(self) -> Iterator[Exposure]:
        yield from self.statistics.exposures()
        yield self.statistics.spanned_by(self.scatters)

    def _solve(self, dtype: torch.dtype) -> _Solution:
        counts = self.statistics.counts
        epsilon = self.options.epsilon
        pooled = shrunk(self.scatters.sum(0), int(counts.sum()), epsilon)
        whitenings = torch.empty_like(self.scatters, dtype=dtype)
        for label, count in enumerate(counts.tolist()):
            own = shrunk(self.scatters[label], count, epsilon) if count > 1 else pooled
            whitenings[label] = whitening_of(own.lerp(pooled, self.options.pooling))
        log_determinants = whitenings.diagonal(dim1=1, dim2=2).log().sum(1)
        return _Solution(self.statistics.means.to(dtype), whitenings, log_determinants)

    def forward(self, features: Tensor) -> Tensor:
        if self._solution is None or self._solution.means.dtype != features.dtype:
            self._solution = self._solve(features.dtype)
        solution = self._solution
        white = (features - solution.means[:, None]) @ solution.whitenings
        scores = solution.log_determinants - white.square().sum(2).T / 2
        return mask_unseen(scores, self.statistics.counts)
