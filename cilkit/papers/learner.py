"""A model as the stages train it: a backbone, a head, class names by step, and β."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from cilkit.networks.backbones import Backbone
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Confidence, Scored
from cilkit.papers.heads.base import Head
from cilkit.papers.heads.linear import Linear
from cilkit.storage.steps import Step

__all__ = ["Learner", "Step"]


class Learner(nn.Module):
    """A label is a position in `classes`, which lists the classes in the order they were added.

    Only the last step's β is applied when scoring: earlier ones are in the head's weights.
    """

    def __init__(self, backbone: Backbone, head: Head, steps: Sequence[Step] = ()) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.steps = list(steps)
        self.confidence: Confidence | None = None
        self.eval()

    @property
    def classes(self) -> list[str]:
        return [name for step in self.steps for name in step.classes]

    @property
    def output_layer(self) -> Linear:
        """The head of a learner that the training loop trains."""
        return cast(Linear, self.head)

    @property
    def step_sizes(self) -> list[int]:
        return [len(step.classes) for step in self.steps]

    @property
    def old_count(self) -> int:
        """How many classes it knew before the last step."""
        return sum(self.step_sizes[:-1])

    @property
    def batch_size(self) -> int:
        """With very many classes it is smaller, so that the scores' memory can be reused."""
        by_scores = 2**22 // max(1, sum(self.step_sizes))
        return max(4, min(self.backbone.batch_size, by_scores))

    def with_beta(self, scores: Tensor) -> Tensor:
        """Wu et al., equation 4. Classes run along the last axis."""
        if not self.steps or self.steps[-1].beta == 1:
            return scores
        old, new = scores.tensor_split([self.old_count], -1)
        return torch.cat([old, self.steps[-1].beta * new], -1)

    def logits(self, batch: Tensor) -> Tensor:
        """The output layer's logits for a batch of images, in float32, for losses and teachers."""
        features = self.backbone(batch).float()
        with torch.autocast(batch.device.type, enabled=False):
            return self.with_beta(self.output_layer.logits(features))

    @torch.no_grad()
    def features(self, batch: Tensor, runtime: Runtime) -> Tensor:
        """The features of one batch of images. For a set of images, use an `Extractor`."""
        with runtime.autocast():
            return self.backbone.describe(batch.to(runtime.device))

    @torch.no_grad()
    def scores(self, features: Tensor) -> Tensor:
        """The one scoring path. A stream's classes that have yet to arrive score −∞."""
        scores = self.head(features)
        yet_to_arrive = sum(self.step_sizes) - scores.shape[1]
        if yet_to_arrive:
            scores = nn.functional.pad(scores, (0, yet_to_arrive), value=-torch.inf)
        return self.with_beta(scores)

    def calibrated(self, scores: Tensor) -> Tensor:
        """Logits whose softmax is the confidence."""
        return scores / self.confidence.temperature if self.confidence else scores

    @torch.no_grad()
    def probe(self, features: Tensor, labels: Tensor) -> Scored:
        """What calibration needs of unseen images: the top scores, the hits, the familiarity."""
        scores = self.scores(features)
        best = scores.topk(min(100, scores.shape[1]))
        hits = best.indices[:, 0] == labels
        return Scored(best.values, hits, self.head.familiarity(features, scores))

    def student(self, step: Step, runtime: Runtime, kind: type[Linear] = Linear) -> Learner:
        """A copy to train further, with β folded into its head and rows for the new classes."""
        weight = self.with_beta(self.output_layer.weight.T).T
        bias = self.with_beta(self.output_layer.bias)
        head = kind(self.backbone.width)
        head.adopt(weight, bias, len(step.classes))
        return Learner(copy.deepcopy(self.backbone), head, [*self.steps, step]).to(runtime.device)
