"""ExStream (Hayes et al. 2019): rehearsal of a few merged prototypes a class."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.papers.heads.softmax import SoftmaxLayer, rescaled
from cilkit.papers.heads.state import grown
from cilkit.settings.heads import ExStreamSettings

_BATCH = 256


class ExStream(SoftmaxLayer):
    name = "exstream"
    Settings = ExStreamSettings
    by_class = (*SoftmaxLayer.by_class, "prototypes", "merged")
    audited = by_class
    prototypes: Tensor  # (classes, slots, width)
    merged: Tensor  # how many samples each slot stands for

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.register_buffer("prototypes", torch.zeros(0, self.options.prototypes, width))
        self.register_buffer("merged", torch.zeros(0, self.options.prototypes))

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        return int(6 * 4 * classes * options.prototypes * width)

    def initialise(self, features: Tensor, labels: Tensor) -> None:
        inputs = rescaled(features)
        for sample, label in zip(inputs, labels.split(1), strict=True):
            self._store(sample, label)
        self.converge(inputs, labels)

    def update(self, features: Tensor, labels: Tensor) -> None:
        """After each sample, one shuffled pass over all prototypes."""
        for sample, label in zip(rescaled(features), labels.split(1), strict=True):
            self._store(sample, label)
            filled = self.merged.nonzero()
            for batch in filled[torch.randperm(len(filled))].split(_BATCH):
                classes, slots = batch.T
                self.descend(self.prototypes[classes, slots], classes, self.options.lr)

    def exposures(self) -> Iterator[Exposure]:
        has_lone_sample = (self.merged == 1).any(1)
        yield Exposure("features", has_lone_sample.nonzero())

    def _store(self, sample: Tensor, label: Tensor) -> None:
        self.admit(label)
        self.prototypes = grown(self.prototypes, len(self.seen))
        self.merged = grown(self.merged, len(self.seen))
        prototypes = self.prototypes[int(label)]
        merged = self.merged[int(label)]
        free = int(merged.count_nonzero())
        if free == len(merged):  # full, so the two closest become one
            distances = torch.cdist(prototypes, prototypes).fill_diagonal_(torch.inf)
            kept, free = divmod(int(distances.argmin()), len(merged))
            merged[kept] += merged[free]
            prototypes[kept].lerp_(prototypes[free], merged[free] / merged[kept])
        prototypes[free] = sample
        merged[free] = 1
