"""The output layer of a classifier that the training loop trains."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from cilkit.papers.heads.base import Head


class Linear(Head):
    name = "linear"
    by_class: ClassVar[tuple[str, ...]] = ("weight", "bias")
    audited: ClassVar[tuple[str, ...]] = by_class

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.weight = nn.Parameter(torch.zeros(0, width))
        self.bias = nn.Parameter(torch.zeros(0))

    def adopt(self, weight: Tensor, bias: Tensor, added: int) -> None:
        """Take these rows for the old classes, and add small random ones for the new."""
        reach = weight.shape[1] ** -0.5
        fresh = weight.new_empty(added, weight.shape[1]).uniform_(-reach, reach)
        self.weight = nn.Parameter(torch.cat([weight, fresh]).detach())
        self.bias = nn.Parameter(torch.cat([bias, bias.new_zeros(added)]).detach())

    def logits(self, features: Tensor) -> Tensor:
        """What a loss sees."""
        return functional.linear(features, self.weight, self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.logits(features)
