"""Streaming linear discriminant analysis (Hayes and Kanan 2020)."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from cilkit.networks.matrices import add_outer_products, shrunk
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.settings.heads import SldaSettings
from cilkit.settings.schemas import Values

_RECURRENCE_BATCH = 256  # the recurrence pairs every sample of a batch with every other


class Slda(Discriminant, StreamingHead):
    name = "slda"
    Settings = SldaSettings
    audited = (*Discriminant.audited, "statistics.scatter", "samples")
    can_inherit = True
    paper_settings: ClassVar[Values] = {"covariance": "plastic", "epsilon": 1e-4}
    memory_remedy = "Use a backbone with fewer features."

    statistics: ClassStatistics
    samples: Tensor  # how many stand behind the scatter, which is that many times Σ

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassStatistics(width)
        self.register_buffer("samples", torch.tensor(0))

    @property
    def can_merge(self) -> bool:
        return bool(self.options.covariance == "exact")

    @property
    def exact_statistics(self) -> ClassStatistics | None:
        return self.statistics if self.options.covariance == "exact" else None

    @property
    def can_undo(self) -> bool:
        """Not once the scatter stands for the samples of a removed class too."""
        return self.can_merge and bool(self.samples == self.statistics.counts.sum())

    @property
    def needs_base(self) -> bool:
        return bool(self.options.covariance == "fixed")

    def initialise(self, features: Tensor, labels: Tensor) -> None:
        self.statistics.add(features, labels)
        self.inherit(self.statistics)

    def inherit(self, statistics: ClassStatistics) -> None:
        """Base initialisation. The paper's variants start from the OAS estimate of Σ."""
        self.forget_solution()
        self.statistics = statistics
        self.samples = statistics.counts.sum()
        if self.options.covariance != "exact":
            statistics.scatter = self.samples * shrunk(statistics.scatter, int(self.samples))

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.forget_solution()
        if self.options.covariance == "fixed":
            self.statistics.absorb(features, labels)
        elif self.options.covariance == "exact":
            self.statistics.add(features, labels)
            self.samples += len(labels)
        else:
            for start in range(0, len(labels), _RECURRENCE_BATCH):
                batch = slice(start, start + _RECURRENCE_BATCH)
                self._follow_recurrence(features[batch].double(), labels[batch])

    def merge(self, other: "Slda", places: Tensor) -> None:
        self.forget_solution()
        self.statistics.merge(other.statistics, places)
        self.samples += other.samples

    def join(self, source: int, target: int) -> None:
        self.forget_solution()
        self.statistics.join(source, target)

    def _follow_recurrence(self, features: Tensor, labels: Tensor) -> None:
        """(t + 1)Σ' = tΣ + t/(t + 1)·δδᵀ, where δ is taken from the mean before that sample."""
        statistics = self.statistics
        statistics.grow(int(labels.max()) + 1)
        # For each sample, the count and the sum of its class's earlier samples.
        counts = statistics.counts[labels, None]
        sums = counts * statistics.means[labels]
        if len(labels) > 1:
            earlier_in_batch = (labels[:, None] == labels).tril(-1).double()
            sums = sums + earlier_in_batch @ features
            counts = counts + earlier_in_batch.sum(1, keepdim=True)
        deltas = features - sums / counts.clamp(min=1)
        times = self.samples + torch.arange(len(labels), device=labels.device).double()
        add_outer_products(statistics.scatter, deltas * (times / (times + 1)).sqrt()[:, None])
        statistics.absorb(features, labels)
        self.samples += len(labels)

    @property
    def _is_cross_validated(self) -> bool:
        options = self.options
        exact = options.covariance == "exact"
        return bool(exact and options.epsilon is None and options.shrinkage == "gcv")

    def covariance(self) -> Tensor:
        scatter = self.statistics.scatter
        if self._is_cross_validated:
            return self.statistics.regularised(torch.ones_like(scatter[0]))
        return shrunk(scatter, int(self.samples), self.options.epsilon)

    def keep(self, classes: Tensor) -> None:
        if not self._is_cross_validated:  # Σ is the scatter over `samples`, and both stay
            super().keep(classes)
            return
        self.forget_solution()
        self.statistics.keep(classes)
        self.samples = self.statistics.counts.sum()

    def noise_gain(self, sample_weight: float = 1) -> float:
        whitening = self.solution(torch.float32).whitening.double()
        if self.options.covariance != "exact":
            sample_weight = 0  # the paper's scatters are no plain sums, so the weight is unknown
        return self.statistics.noise_gain(whitening, sample_weight)

    def spread_within(self, whitening: Tensor) -> float:
        return self.statistics.spread_within(whitening) if self._is_cross_validated else 0
