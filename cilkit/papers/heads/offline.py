"""The offline bound: keep every feature vector, and train the output layer on all of them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.papers.heads.softmax import SoftmaxLayer, rescaled
from cilkit.settings.heads import OfflineSettings


class Offline(SoftmaxLayer):
    name = "offline"
    Settings = OfflineSettings
    audited = (*SoftmaxLayer.audited, "inputs", "labels", "stale")
    is_offline_bound = True
    inputs: Tensor
    labels: Tensor
    stale: Tensor  # the layer has yet to be trained on the latest vectors

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.register_buffer("inputs", torch.zeros(0, width))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("stale", torch.tensor(False))
        # Joining each batch on at once would copy all the earlier ones every time.
        self._waiting_inputs: list[Tensor] = []
        self._waiting_labels: list[Tensor] = []

    @property
    def can_merge(self) -> bool:
        return True

    @classmethod
    def working_bytes(cls, options: Any, classes: int, width: int, images: int) -> int:
        """The vectors, and L-BFGS's history of 20 steps and gradients."""
        return 4 * width * (8 * images + 50 * classes)

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.admit(labels)
        self._add(rescaled(features), labels)

    def merge(self, other: "Offline", places: Tensor) -> None:
        theirs = other.state_dict()
        self.admit(places)
        self._add(theirs["inputs"], places[theirs["labels"]])

    def join(self, source: int, target: int) -> None:
        self._join_waiting()
        self.labels[self.labels == source] = target
        self.seen[source] = False
        self.stale.fill_(True)

    def catch_up(self) -> None:
        if self.stale:
            self._join_waiting()
            self.converge(self.inputs, self.labels, self.options.penalty)
            self.stale.fill_(False)

    def forward(self, features: Tensor) -> Tensor:
        if not torch.compiler.is_exporting():
            self.catch_up()
        return super().forward(features)

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        self._join_waiting()
        return super().state_dict(*arguments, **options)

    def tensors(self) -> dict[str, Tensor]:
        self.catch_up()
        return super().tensors()

    def keep(self, classes: Tensor) -> None:
        super().keep(classes)
        kept = torch.isin(self.labels, classes)
        self.inputs = self.inputs[kept]
        self.labels = torch.searchsorted(classes, self.labels[kept])
        self.stale.fill_(True)

    def exposures(self) -> Iterator[Exposure]:
        self._join_waiting()
        yield Exposure("features", self.labels)

    def _add(self, inputs: Tensor, labels: Tensor) -> None:
        self._waiting_inputs.append(inputs)
        self._waiting_labels.append(labels)
        self.stale.fill_(True)

    def _join_waiting(self) -> None:
        if self._waiting_labels:
            self.inputs = torch.cat([self.inputs, *self._waiting_inputs])
            self.labels = torch.cat([self.labels, *self._waiting_labels])
            self._waiting_inputs.clear()
            self._waiting_labels.clear()
