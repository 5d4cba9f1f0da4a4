"""Streaming fine-tuning: one SGD step a sample, and nothing against forgetting."""

from torch import Tensor

from cilkit.papers.heads.softmax import SoftmaxLayer, rescaled
from cilkit.settings.heads import FineTuneSettings


class FineTune(SoftmaxLayer):
    name = "finetune"
    Settings = FineTuneSettings

    @property
    def backbone_lr(self) -> float | None:
        return float(self.options.backbone_lr) if self.options.layers == "all" else None

    def initialise(self, features: Tensor, labels: Tensor) -> None:
        self.admit(labels)
        self.converge(rescaled(features), labels)

    def update(self, features: Tensor, labels: Tensor) -> None:
        for sample, label in zip(rescaled(features).split(1), labels.split(1), strict=True):
            self.admit(label)
            self.descend(sample, label, self.options.lr)
