"""A stage's head, which is torch's, behind the protocol by which a `Model` knows a head."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from cilkit.errors import InputError
from cilkit.model.exposures import Exposure
from cilkit.model.head import HEAD, Answer, Head, StoredHead, Totals
from cilkit.model.head_graphs import FEATURES, OUTPUTS
from cilkit.model.recent import Recent
from cilkit.model.state import OPEN
from cilkit.model.statistics import Statistics
from cilkit.networks.exporting import onnx_graph
from cilkit.networks.extractor import run_alone_after_fork
from cilkit.networks.tensors import as_arrays, as_tensors
from cilkit.papers import store
from cilkit.papers.calibration import Confidence, StepBlend, combined, keep_classes
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.methods.kept_files import EXEMPLARS
from cilkit.papers.methods.wu import VALIDATION
from cilkit.papers.training.beta import BETAS
from cilkit.papers.training.fold_heads import measured_by_folds
from cilkit.papers.training.orderings import stream_order
from cilkit.runtime.memory import check_fits
from cilkit.settings.schemas import as_values
from cilkit.storage.artifact import Artifact
from cilkit.storage.destination import Content
from cilkit.storage.steps import Step

log = logging.getLogger(__name__)
run_alone_after_fork()


class TorchHead(Head):
    """It runs on the CPU, and leaves torch's random numbers as they were."""

    def __init__(self, artifact: Artifact) -> None:
        model = artifact.model
        self.name = model.head_name
        self.module: Any = store.load_head(artifact)
        self._width = model.width
        self._kind = artifact.manifest.kind
        self._takes_images = model.preprocessing is not None
        self._kept: dict[str, Any] = {name: artifact.file(name) for name in store.kept_in(artifact)}
        self._is_beta_chosen = "beta" in artifact.manifest.run.metrics
        self._beta = model.steps[-1].beta
        self._is_new = torch.arange(len(artifact.classes)) >= len(artifact.classes) - len(
            model.steps[-1].classes
        )
        self._confidence = Confidence.from_json(model.confidence) if model.confidence else None
        self._blend = StepBlend.from_json(model.confidence)
        # Before the open step: the calibration, the number of classes, and the head if it cannot
        # be worked out from today's.
        self._earlier = self._confidence
        self._earlier_classes = len(artifact.classes)
        self._earlier_head: Any = None
        self._measured: tuple[Confidence, int] | None = None  # by its photos, of so many classes

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        return cls(artifact)

    @property
    def can_learn(self) -> bool:
        return bool(self.module.is_streaming and self.module.backbone_lr is None)

    @property
    def can_undo(self) -> bool:
        return bool(self.module.can_undo)

    @property
    def can_join(self) -> bool:
        return bool(self.module.can_merge)

    def check_can_merge(self, model: str) -> None:
        if not self.module.is_streaming:
            raise InputError(
                f"{model} is a trained classifier, and only streaming models can be merged. Learn "
                "each site's images with learn or slda-stream, on the same backbone."
            )
        if not self.module.can_merge:
            super().check_can_merge(model)

    def check_fits(self, classes: int, images: int) -> None:
        needed = self.module.working_bytes(self.module.options, classes, self._width, images)
        check_fits(
            f"--head {self.name} with {classes:,} classes", needed, self.module.memory_remedy
        )

    @property
    def confidence(self) -> Confidence | None:
        return self._confidence

    @property
    def statistics(self) -> Statistics | None:
        statistics = self.module.exact_statistics
        return None if statistics is None else statistics.in_numpy()

    @property
    def counts(self) -> np.ndarray | None:
        counts = self.module.state_dict().get("statistics.counts")
        return None if counts is None else counts.numpy()

    def settings(self) -> dict[str, Any]:
        return as_values(self.module.options)

    @torch.no_grad()
    def answer(self, features: np.ndarray) -> Answer:
        _, familiarity, logits = _Deployed(self)(torch.tensor(features))
        return Answer(logits.numpy(), familiarity.numpy())

    @torch.no_grad()
    def hits_by_beta(self, features: np.ndarray, labels: np.ndarray) -> dict[float, int]:
        if VALIDATION.name not in self._kept:
            return {}
        scores = self.module(torch.tensor(features))
        answers = {beta: self._with_beta(scores, beta).argmax(1).numpy() for beta in BETAS}
        return {beta: int((given == labels).sum()) for beta, given in answers.items()}

    def exposures(self) -> Iterator[Exposure]:
        """What nothing declares is never taken as clean."""
        undeclared = Exposure("undeclared", np.arange(len(self._is_new)))
        yield from self.module.exposures()
        if self.module.unaudited():
            yield undeclared
        declared = store.declared_kept_files()
        for name, tensors in self._kept_tensors().items():
            yield from declared[name].exposures(tensors) if name in declared else [undeclared]

    def stored(self, with_photo_ids: bool) -> StoredHead:
        confidence = self._confidence.to_json() if self._confidence else None
        if confidence and with_photo_ids:
            confidence |= self._blend.to_json()
        files: dict[str, Content] = {HEAD: as_arrays(self.module.tensors()), **self._kept}
        has_images = EXEMPLARS.name in self._kept and self._takes_images
        return StoredHead(confidence, None, files, self._kind, has_images)

    def onnx_graph(self) -> onnx.ModelProto:
        example = torch.randn(2, self._width, generator=torch.Generator().manual_seed(0))
        return onnx_graph.convert(_Deployed(self), example, FEATURES, OUTPUTS, self.name)

    def onnx_bytes(self) -> int:
        return onnx_graph.weight_bytes(_Deployed(self), torch.ones(2, self._width))

    # Changing it.

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.module = copy.deepcopy(self.module)
        return twin

    def add(self, features: np.ndarray, labels: np.ndarray) -> None:
        self._keep_records()
        self._earlier_head = self._earlier_head or copy.deepcopy(self.module)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            order = stream_order("class-iid", torch.tensor(labels), None)
            self.module.update(torch.tensor(features)[order], torch.tensor(labels)[order])

    def follow(self, totals: Totals) -> None:
        self._keep_records()
        classes_before = len(self.module.exact_statistics.counts)
        self.module.inherit(ClassStatistics.from_numpy(totals.statistics))
        ended = [step for step in totals.steps if step.record.id != OPEN]
        self._earlier_classes = sum(len(step.classes) for step in ended)
        self._earlier, self._blend = self._blend.for_steps(self._earlier, ended)
        if self._earlier and self._earlier.records:
            places = np.where(totals.places < 0, classes_before, totals.places)  # an empty record
            records = self._earlier.records.grown(classes_before + 1).of(torch.tensor(places))
            self._earlier = replace(
                self._earlier, records=records if records.exists.any() else None
            )

    def calibrate(self, recent: Recent, classes: Sequence[str]) -> None:
        new = recent[recent.is_new]
        measured = None
        if len(new):
            head = self._earlier_head
            if head is None:
                head = copy.deepcopy(self.module)
                features, labels = torch.tensor(new.features), torch.tensor(new.labels)
                head.inherit(head.exact_statistics.without(features, labels))
            measured = measured_by_folds(head, new, len(classes))
        own_classes = len(np.unique(new.labels))
        self._measured = (measured, own_classes) if measured else None
        self._confidence = combined(
            self.module, self._earlier, measured, self._earlier_classes, own_classes
        )

    def end_step(self, steps: Sequence[Step]) -> None:
        if self._measured and self.can_undo:
            self._blend = self._blend.plus(self._earlier, steps[-1].record.id, *self._measured)
        self._settle(self._confidence, sum(len(step.classes) for step in steps))

    def keep(self, labels: np.ndarray) -> None:
        classes = torch.tensor(labels)
        if VALIDATION.name in self._kept and not self._is_beta_chosen:
            log.warning("β cannot be calibrated after a removal. Run calibrate-beta before it.")
        declared = store.declared_kept_files()
        reduced = {
            n: declared[n].keep(tensors, classes) for n, tensors in self._kept_tensors().items()
        }
        self._kept = {name: as_arrays(tensors) for name, tensors in reduced.items() if tensors}
        if self._beta != 1 or self._kept:
            self._is_new = self._is_new[classes]
        self._settle(keep_classes(self.module, self._confidence, classes), len(labels))

    def join(self, source: int, target: int) -> None:
        confidence = self._confidence and self._confidence.with_records(self.module)
        if confidence and confidence.records:
            records = confidence.records.joined(source, target, self.module.statistics)
            confidence = replace(confidence, records=records)
        self.module.join(source, target)
        self._settle(confidence, self._earlier_classes)

    def merge(self, other: TorchHead, places: np.ndarray) -> None:
        classes = max(self._earlier_classes, int(places.max()) + 1)
        ours = self._confidence and self._confidence.with_records(self.module)
        theirs = other._confidence and other._confidence.with_records(other.module)
        if theirs and theirs.records:
            theirs = replace(theirs, records=theirs.records.placed(torch.tensor(places), classes))
        self.module.merge(other.module, torch.tensor(places))
        self._blend = self._blend.merged(other._blend)
        self._settle(
            combined(self.module, ours, theirs, self._earlier_classes, len(places)), classes
        )

    def _settle(self, confidence: Confidence | None, classes: int) -> None:
        self._confidence = self._earlier = confidence
        self._earlier_classes = classes
        self._earlier_head = self._measured = None

    def _keep_records(self) -> None:
        """With records, the threshold can follow the head. They must be made before it changes."""
        self._earlier = self._earlier and self._earlier.with_records(self.module)

    def _kept_tensors(self) -> dict[str, dict[str, Tensor]]:
        return {
            name: as_tensors(file if isinstance(file, dict) else file.tensors())
            for name, file in self._kept.items()
        }

    def _with_beta(self, scores: Tensor, beta: float) -> Tensor:
        return scores if beta == 1 else torch.where(self._is_new, beta * scores, scores)


class _Deployed(nn.Module):
    """From features to the `OUTPUTS`."""

    def __init__(self, adapter: TorchHead) -> None:
        super().__init__()
        self.head = adapter.module
        self._with_beta = lambda scores: adapter._with_beta(scores, adapter._beta)  # noqa: SLF001
        self._temperature = adapter.confidence.temperature if adapter.confidence else 1

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores = self._with_beta(self.head(features))
        logits = scores / self._temperature
        return logits.softmax(1), self.head.familiarity(features, scores), logits
