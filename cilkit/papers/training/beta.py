"""The bias scalar β of Wu et al., section 3.3."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import Confidence, Scored
from cilkit.papers.learner import Learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet
from cilkit.papers.training.passes import extract

BETAS = tuple(tenth / 10 for tenth in range(11))
_LOGITS_KEPT = 5
_LARGEST_TIE = 0.01


@dataclass(frozen=True)
class HeldOutLogits:
    """Each image's highest old and highest new logits, before β: all that its top five needs."""

    labels: Tensor
    old_logits: Tensor
    old_classes: Tensor
    new_logits: Tensor
    new_classes: Tensor

    @classmethod
    def measure(
        cls,
        learner: Learner,
        images: ImageSet,
        runtime: Runtime,
        further: Iterable[tuple[Tensor, Tensor]] = (),
    ) -> HeldOutLogits:
        """`further` has batches of features and labels that count like the images."""
        batches = extract(extractor_for(learner, runtime), images, "Validating")
        columns: dict[str, list[Tensor]] = defaultdict(list)
        for features, labels in chain(((b.features, b.labels) for b in batches), further):
            logits = learner.head(features.to(runtime.device)).detach()
            old, new = logits.tensor_split([learner.old_count], 1)
            best_old = old.topk(min(_LOGITS_KEPT, old.shape[1]))
            best_new = new.topk(min(_LOGITS_KEPT, new.shape[1]))
            columns["labels"].append(labels.to(runtime.device))
            columns["old_logits"].append(best_old.values)
            columns["old_classes"].append(best_old.indices)
            columns["new_logits"].append(best_new.values)
            columns["new_classes"].append(best_new.indices + learner.old_count)
        return cls(**{name: torch.cat(parts).cpu() for name, parts in columns.items()})

    def predictions(self, beta: float) -> Tensor:
        new_wins = beta * self.new_logits[:, 0] > self.old_logits[:, 0]
        return torch.where(new_wins, self.new_classes[:, 0], self.old_classes[:, 0])

    def accuracy(self, beta: float) -> float:
        """The mean over classes, so that uneven numbers of held-out images tilt nothing."""
        counts = self.labels.bincount()
        hits = self.labels.bincount((self.predictions(beta) == self.labels).double())
        return round(float((hits / counts)[counts > 0].mean()), 12)

    def confidence(self, beta: float) -> Confidence:
        """No class counts with more rows than the largest new class has."""
        counts = self.labels.bincount()
        order = self.labels.argsort(stable=True)
        places = torch.arange(len(order)) - (counts.cumsum(0) - counts)[self.labels[order]]
        first_new = min(int(self.new_classes.min()), len(counts) - 1)
        rows = order[places < counts[first_new:].max()]
        scores = torch.cat([self.old_logits, beta * self.new_logits], 1)[rows]
        hits = (self.predictions(beta) == self.labels)[rows]
        return Confidence.estimate([Scored(scores, hits, scores.amax(1))])

    def curve(self) -> dict[float, float]:
        """The accuracy at each β that is tried."""
        return {beta: self.accuracy(beta) for beta in BETAS}

    def best_beta(self) -> float:
        """The middle of the best values, which is the furthest from either failure.

        A lead of less than one image of the smallest class is chance, so it counts as a tie.
        """
        curve = self.curve()
        _, counts = self.labels.unique(return_counts=True)
        one_image = 1 / (len(counts) * int(counts.min()))
        tie = min(one_image, _LARGEST_TIE) - 1e-9
        best = [beta for beta, score in curve.items() if max(curve.values()) - score < tie]
        return best[len(best) // 2]
