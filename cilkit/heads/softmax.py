"""The softmax layer that the `finetune`, `exstream` and `offline` heads train in their own ways."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.heads.base import StreamingHead, grown, mask_unseen

_LENGTH = 10  # features are scaled to one length, so that one rate suits every backbone
_MOST_SCORES = 2**24  # at a time


def rescaled(features: Tensor) -> Tensor:
    return _LENGTH * functional.normalize(features.float())


class SoftmaxLayer(StreamingHead):
    by_class: ClassVar[tuple[str, ...]] = ("weight", "bias", "seen")
    weight: Tensor
    bias: Tensor
    seen: Tensor

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.register_buffer("weight", torch.zeros(0, width))
        self.register_buffer("bias", torch.zeros(0))
        self.register_buffer("seen", torch.zeros(0, dtype=torch.bool))

    def forward(self, features: Tensor) -> Tensor:
        return self._scores(rescaled(features))

    def _scores(self, inputs: Tensor) -> Tensor:
        return mask_unseen(functional.linear(inputs, self.weight, self.bias), self.seen)

    def admit(self, labels: Tensor) -> None:
        """Give a class its row when its first sample arrives."""
        classes = int(labels.max()) + 1
        self.weight, self.bias = grown(self.weight, classes), grown(self.bias, classes)
        self.seen = grown(self.seen, classes).index_fill_(0, labels, True)

    def _errors(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The summed cross-entropy, and its gradient by the scores."""
        scores = self._scores(inputs)
        errors = scores.softmax(1) - functional.one_hot(labels, len(self.seen))
        return functional.cross_entropy(scores, labels, reduction="sum"), errors

    def _descend(self, inputs: Tensor, labels: Tensor, rate: float) -> None:
        _, errors = self._errors(inputs, labels)
        self.weight.addmm_(errors.T, inputs, alpha=-rate / len(labels))
        self.bias.sub_(errors.mean(0), alpha=rate)

    def _converge(self, inputs: Tensor, labels: Tensor, penalty: float = 1) -> None:
        """Logistic regression: the summed cross-entropy plus penalty·|W|²/2, by L-BFGS."""
        weight, bias, count = self.weight.zero_(), self.bias.zero_(), len(labels)

        size = min(8192, _MOST_SCORES // len(bias))

        def objective() -> Any:
            loss = penalty * weight.square().sum() / (2 * count)
            by_weight, by_bias = penalty * weight / count, torch.zeros_like(bias)
            for chunk, truth in zip(inputs.split(size), labels.split(size), strict=True):
                summed, errors = self._errors(chunk, truth)
                loss += summed / count
                by_weight.addmm_(errors.T, chunk, alpha=1 / count)
                by_bias += errors.sum(0) / count
            weight.grad, bias.grad = by_weight, by_bias
            return loss

        solver = torch.optim.LBFGS(
            [weight, bias], max_iter=300, history_size=20, line_search_fn="strong_wolfe"
        )
        solver.step(objective)
        solver.zero_grad()
