"""The nearest class mean, by Euclidean distance."""

from typing import Any

import torch
from torch import Tensor

from cilkit.heads.discriminant import Discriminant
from cilkit.heads.statistics import ClassMeans, ClassStatistics


class NearestMean(Discriminant):
    name = "ncm"

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassMeans(width)

    def inherit(self, statistics: ClassStatistics) -> None:
        self.statistics.load_state_dict(statistics.tensors())

    def update(self, features: Tensor, labels: Tensor) -> None:
        self._solution = None
        self.statistics.absorb(features, labels)

    def merge(self, other: "NearestMean", places: Tensor) -> None:
        self._solution = None
        self.statistics.pool(other.statistics, places)

    def covariance(self) -> Tensor:
        return torch.eye(self.statistics.means.shape[1]).to(self.statistics.means)
