"""The nearest class mean, by Euclidean distance."""

from typing import Any

import torch
from torch import Tensor

from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.heads.statistics import ClassMeans, ClassStatistics


class NearestMean(Discriminant, StreamingHead):
    name = "ncm"
    can_inherit = True
    memory_remedy = "Use a backbone with fewer features."

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassMeans(width)

    @property
    def can_merge(self) -> bool:
        return True

    def inherit(self, statistics: ClassStatistics) -> None:
        self.forget_solution()
        self.statistics.load_state_dict(statistics.tensors())

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.forget_solution()
        self.statistics.absorb(features, labels)

    def merge(self, other: "NearestMean", places: Tensor) -> None:
        self.forget_solution()
        self.statistics.pool(other.statistics, places)

    def join(self, source: int, target: int) -> None:
        self.forget_solution()
        self.statistics.join(source, target)

    def covariance(self) -> Tensor:
        return torch.eye(self.statistics.means.shape[1]).to(self.statistics.means)
