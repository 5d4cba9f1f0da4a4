"""The softmax layer that the `finetune`, `exstream` and `offline` heads train in their own ways."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.papers.heads.base import StreamingHead, mask_unseen
from cilkit.papers.heads.state import grown

_LENGTH = 10  # features are scaled to one length, so that one rate suits every backbone
_MOST_SCORES = 2**24  # at a time


def rescaled(features: Tensor) -> Tensor:
    return _LENGTH * functional.normalize(features.float())


class SoftmaxLayer(StreamingHead):
    """Its training methods take `inputs`, which are `rescaled` features."""

    by_class: ClassVar[tuple[str, ...]] = ("weight", "bias", "seen")
    audited: ClassVar[tuple[str, ...]] = by_class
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

    def admit(self, labels: Tensor) -> None:
        """Give a class its row when its first sample arrives."""
        classes = int(labels.max()) + 1
        self.weight = grown(self.weight, classes)
        self.bias = grown(self.bias, classes)
        self.seen = grown(self.seen, classes).index_fill_(0, labels, True)

    def descend(self, inputs: Tensor, labels: Tensor, rate: float) -> None:
        """One step of SGD on the mean cross-entropy."""
        errors = self._errors(self._scores(inputs), labels)
        self.weight.addmm_(errors.T, inputs, alpha=-rate / len(labels))
        self.bias.sub_(errors.mean(0), alpha=rate)

    def converge(self, inputs: Tensor, labels: Tensor, penalty: float = 1) -> None:
        """Logistic regression from zero: the summed cross-entropy plus penalty·|W|²/2."""
        weight = self.weight.zero_()
        bias = self.bias.zero_()
        count = len(labels)
        batch_size = min(8192, _MOST_SCORES // len(bias))

        def loss_with_gradients() -> Any:
            loss = penalty * weight.square().sum() / (2 * count)
            weight.grad = penalty * weight / count
            bias.grad = torch.zeros_like(bias)
            for batch, truth in zip(
                inputs.split(batch_size), labels.split(batch_size), strict=True
            ):
                scores = self._scores(batch)
                errors = self._errors(scores, truth)
                loss += functional.cross_entropy(scores, truth, reduction="sum") / count
                weight.grad.addmm_(errors.T, batch, alpha=1 / count)
                bias.grad += errors.sum(0) / count
            return loss

        solver = torch.optim.LBFGS(
            [weight, bias], max_iter=300, history_size=20, line_search_fn="strong_wolfe"
        )
        solver.step(loss_with_gradients)
        solver.zero_grad()

    def _scores(self, inputs: Tensor) -> Tensor:
        return mask_unseen(functional.linear(inputs, self.weight, self.bias), self.seen)

    def _errors(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The gradient of the summed cross-entropy by the scores."""
        return scores.softmax(1) - functional.one_hot(labels, len(self.seen))
