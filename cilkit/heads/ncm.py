"""The nearest class mean, by Euclidean distance."""

from typing import Any

from torch import Tensor

from cilkit.heads.base import StreamingHead, mask_unseen
from cilkit.heads.statistics import ClassMeans, ClassStatistics


class NearestMean(StreamingHead):
    name = "ncm"

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassMeans(width)

    def inherit(self, statistics: ClassStatistics) -> None:
        self.statistics.restore(statistics.tensors())

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.statistics.absorb(features, labels)

    def forward(self, features: Tensor) -> Tensor:
        means = self.statistics.means
        scores = features.double() @ means.T - means.square().sum(1) / 2
        return mask_unseen(scores, self.statistics.counts)
