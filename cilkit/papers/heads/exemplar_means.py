"""iCaRL's head: sigmoid outputs for training, the nearest mean of exemplars for prediction."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.papers.heads.linear import Linear

_SHARPNESS = 20  # spreads cosines enough for a softmax; it changes no prediction


class ExemplarMeans(Linear):
    name = "exemplar-means"
    by_class = (*Linear.by_class, "means")
    audited = by_class  # the means are those of exemplars, which are stored beside them
    means: Tensor

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.register_buffer("means", torch.zeros(0, width))

    def see_exemplars(self, features: Tensor, labels: Tensor) -> None:
        sums = torch.zeros_like(self.weight).index_add_(0, labels, functional.normalize(features))
        self.means = functional.normalize(sums)

    def forward(self, features: Tensor) -> Tensor:
        if not len(self.means):
            return self.logits(features)
        return _SHARPNESS * functional.normalize(features) @ self.means.T
