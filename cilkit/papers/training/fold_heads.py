"""Cross-validation within a stream, which sees each image only once."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Probed, Scored, assign_folds, probes_among
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.learner import Learner
from cilkit.papers.training.images import ImageSet
from cilkit.runtime.allocator import trimming


class FoldHeads:
    """Copies of a head that each miss one fold, so that they score it as unseen images.

    The head itself learns from every image. `rows` are always positions among the `images`.
    """

    def __init__(self, head: StreamingHead, images: ImageSet, share: float) -> None:
        self._folds = assign_folds(images, share)
        self._is_probe = probes_among(images, self._folds)
        self._heads = [copy.deepcopy(head) for _ in range(int(self._folds.max()) + 1)]
        # For each fold, its probes' features and labels, in batches.
        self._probes: list[list[tuple[Tensor, Tensor]]] = [[] for _ in self._heads]

    def initialise(self, features: Tensor, labels: Tensor, rows: Tensor) -> None:
        """Take the base images."""
        for fold, head in enumerate(self._heads):
            self._take(fold, head.initialise, features, labels, rows)

    def update(self, features: Tensor, labels: Tensor, rows: Tensor) -> None:
        """Take the next images of the stream."""
        for fold, head in enumerate(self._heads):
            self._take(fold, head.update, features, labels, rows)

    def _take(
        self,
        fold: int,
        learn: Callable[[Tensor, Tensor], None],
        features: Tensor,
        labels: Tensor,
        rows: Tensor,
    ) -> None:
        held = self._folds[rows] == fold
        is_probe = held & self._is_probe[rows]
        if is_probe.any():
            self._probes[fold].append((features[is_probe].cpu(), labels[is_probe].cpu()))
        if not held.all():
            learn(features[~held], labels[~held])

    def probe(self, learner: Learner, runtime: Runtime) -> Iterator[Probed]:
        """Score each fold by the head that missed it, in the place of the learner's own."""
        for head, batches in zip(self._heads, self._probes, strict=True):
            if not batches:
                continue
            without_fold = Learner(learner.backbone, head, learner.steps)
            scored = Scored.joined(
                without_fold.probe(features.to(runtime.device), labels.to(runtime.device))
                for features, labels in trimming(batches)
            )
            all_features, all_labels = zip(*batches, strict=True)
            yield Probed(head, torch.cat(all_features), torch.cat(all_labels), scored)

    def state_dict(self) -> dict[str, Any]:
        return {"heads": [head.state_dict() for head in self._heads], "probes": self._probes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._probes = state["probes"]
        for head, saved in zip(self._heads, state["heads"], strict=True):
            head.load_state_dict(saved)
