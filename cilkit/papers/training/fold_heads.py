"""Cross-validation within a stream, which sees each image only once."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from cilkit.model.recent import Recent
from cilkit.networks import backbones
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import (
    Confidence,
    Probed,
    Scored,
    assign_folds,
    calibration_of,
    probes_among,
)
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.learner import Learner, Step
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.orderings import stream_order
from cilkit.papers.training.probes import warn_if_probes_at_chance
from cilkit.runtime.allocator import trimming
from cilkit.settings import presets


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


def measured_by_folds(head: StreamingHead, photos: Recent, classes: int) -> Confidence | None:
    """What a stream would measure of these photos, which the head has yet to learn."""
    features, labels = torch.tensor(photos.features), torch.tensor(photos.labels)
    clips = photos.clips_if_any
    images = replace(
        ImageSet.of(features, labels), clips=None if clips is None else torch.tensor(clips)
    )
    steps = [Step([str(label) for label in range(classes)], head.name)]
    learner = Learner(backbones.for_vectors(features.shape[1]), head, steps)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        folds = FoldHeads(head, images, presets.calibration("fast", streaming=True)["calibration"])
        rows = stream_order("class-iid", labels, None)
        folds.update(features[rows], labels[rows], rows)
        probed = list(folds.probe(learner, Runtime(torch.device("cpu"), "fp32", seed=0)))
    warn_if_probes_at_chance(probed, images)
    return calibration_of(probed)
