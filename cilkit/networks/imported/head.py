"""An imported output layer, and rows for the classes that `learn` has taught it since.

The scores are always linear. An imported row changes only if its class is taught photos, so the
order among the other imported classes is for ever the source's.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import onnx
import torch
from torch import Tensor

from cilkit.errors import InputError, listing
from cilkit.features.graphs.builder import Builder, integers
from cilkit.model.calibration import Confidence
from cilkit.model.cosine.head import Arrays, Cosine, labels_now
from cilkit.model.exposures import Exposure
from cilkit.model.head import Answer, Totals
from cilkit.model.head_graphs import FEATURES, finished_graph
from cilkit.model.predictions import softmax
from cilkit.model.state import OPEN
from cilkit.model.statistics import Statistics, rows_at
from cilkit.networks.imported.rows import fit
from cilkit.networks.imported.sightings import Sightings
from cilkit.networks.imported.stand_ins import Evidence, Measured, stand_ins
from cilkit.settings.importing import Balance
from cilkit.settings.schemas import build
from cilkit.storage.artifact import Artifact
from cilkit.storage.steps import Step

log = logging.getLogger(__name__)

_BY_CLASS = ("weight", "bias", "is_imported", "measured")
_OWN = (*_BY_CLASS, "mean_weight", "mean_bias")
_THRESHOLD = 0.25  # of the way from chance to the usual confidence
_FEWEST_SAFE_PHOTOS = 3


@dataclass(frozen=True, eq=False)
class Solved:
    """What follows from the statistics. It is stored too, because solving takes seconds."""

    weight: np.ndarray
    bias: np.ndarray
    line: np.ndarray  # the reject threshold, as a top probability; its name is a stored key
    kinship: np.ndarray  # for each imported class, 1 if the taught ones are of its subject, else 0


class Imported(Cosine):
    """The cosine scores that it inherits serve only to check the labels of a step's photos."""

    name = "imported"
    answers_by_cosines = False

    weight: np.ndarray  # as imported, and zero for an added class
    bias: np.ndarray
    is_imported: np.ndarray
    measured: np.ndarray  # how many of a class's photos came with the import, and taught nothing
    mean_weight: np.ndarray  # of the whole imported layer; a softmax ignores what all rows share
    mean_bias: np.ndarray
    sightings: Sightings
    balance = 0.0
    _solved: Solved | None = None

    @classmethod
    def of_layer(cls, weight: np.ndarray, bias: np.ndarray) -> Self:
        classes, width = weight.shape
        head = cls(Statistics.empty(width, classes))
        head.weight, head.bias = weight, bias
        head.is_imported = np.ones(classes, bool)
        head.measured = np.zeros(classes, np.int64)
        head.mean_weight, head.mean_bias = weight.mean(0), np.array(bias.mean())
        head.sightings = Sightings.none(width)
        return head

    @classmethod
    def load(cls, artifact: Artifact) -> Self:
        head = super().load(artifact)
        head.balance = artifact.model.head["balance"]
        return head

    def restore(self, arrays: Arrays, scatter: Callable[[], np.ndarray] | None = None) -> None:
        super().restore(arrays, scatter)
        for name in _OWN:
            setattr(self, name, arrays[name])
        self.sightings = Sightings(*(arrays[f"sightings.{f.name}"] for f in fields(Sightings)))
        self._solved = Solved(*(arrays[f"solved.{f.name}"] for f in fields(Solved)))

    def arrays(self, with_photo_ids: bool) -> Arrays:
        return {
            **super().arrays(with_photo_ids),
            **{name: getattr(self, name) for name in _OWN},
            **{f"sightings.{name}": column for name, column in vars(self.sightings).items()},
            **{f"solved.{name}": array for name, array in vars(self.solved).items()},
        }

    def settings(self) -> dict[str, Any]:
        return {"balance": self.balance}

    # What it can do, and what it knows.

    def check_can_merge(self, model: str) -> None:
        raise InputError(
            f"{model} is an imported classifier, which cannot be merged. Add the other model's "
            "photos to it with learn."
        )

    def check_takes_words(self, model: str) -> None:
        raise InputError("An imported classifier cannot learn from words. Give photos instead.")

    def check_takes_unlabelled(self) -> None:
        pass

    def check_takes_balance(self) -> None:
        pass

    @property
    def confidence(self) -> Confidence:
        """The temperature stays 1, so the probabilities are the source's own."""
        return Confidence(1.0, float(self.solved.line), int(self.statistics.counts.sum()))

    @property
    def is_unseen(self) -> np.ndarray:
        """The imported classes of which it has seen no photo, with a label or without."""
        unseen = self.is_imported & (self.statistics.counts == 0)
        unseen[self.sightings.labels] = False
        return unseen

    @property
    def is_at_risk(self) -> bool:
        """Whether most imported classes are unseen, and of the same subject as the taught ones."""
        exposed = self.is_unseen & (self.solved.kinship > 0.5)
        return bool(exposed.sum() > self.is_imported.sum() / 2)

    def exposures(self) -> Iterator[Exposure]:
        yield from super().exposures()
        yield Exposure("one-image", self.sightings.labels[self.sightings.counts == 1])

    # Scoring.

    @property
    def solved(self) -> Solved:
        if self._solved is None:
            # Callers may have gradients off, or tensors that allow none.
            with torch.inference_mode(False), torch.no_grad():
                self._solved = self._solve()
        return self._solved

    def evidence(self) -> Evidence:
        pooled = self.sightings.pooled_with(self.statistics)
        for label, view in self.views.items():
            pooled.means[label] += view / pooled.counts[label]
        return Evidence(
            weight=torch.tensor(
                (self.weight - self.mean_weight) * self.is_imported[:, None]
            ).double(),
            bias=torch.tensor((self.bias - self.mean_bias) * self.is_imported).double(),
            is_imported=torch.tensor(self.is_imported),
            is_taught=torch.tensor(self.statistics.counts > self.measured),
            statistics=Measured(
                torch.tensor(pooled.counts),
                torch.tensor(pooled.means),
                torch.tensor(pooled.scatter),
                pooled.freedom,
            ),
        )

    def layer(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.solved.weight), torch.tensor(self.solved.bias)

    def answer(self, features: np.ndarray) -> Answer:
        logits = features @ self.solved.weight.T + self.solved.bias
        return Answer(logits, softmax(logits).max(1))

    def has_few_photos(self, fewest: np.ndarray | int) -> np.ndarray:
        """Its own classes were trained on photos that it never saw."""
        return super().has_few_photos(fewest) & ~self.is_imported

    def threats(self, is_new: np.ndarray, safe_margin: float) -> Iterator[tuple[int, int, float]]:
        """Also the imported classes with no photo, which the source would give a new class's
        typical photo. Their margin is the probability that it leaves for all others."""
        yield from super().threats(is_new, safe_margin)
        logits = self.statistics.means[is_new] @ self.weight.T + self.bias
        shares = softmax(np.where(self.is_imported, logits, -np.inf))
        is_taken = self.is_unseen & (self.solved.kinship > 0.5) & (shares.max(0) > 0.5)
        for label in np.flatnonzero(is_taken).tolist():
            by = np.flatnonzero(is_new)[shares[:, label].argmax()]
            yield label, int(by), 1 - float(shares[:, label].max())

    def warn_of_step(self, steps: Sequence[Step], classes: Sequence[str]) -> None:
        new = steps[-1].classes
        _warn_of_synonyms(classes[: len(classes) - len(new)], new)
        if scant := [
            classes[at] for at in np.flatnonzero(self.has_few_photos(_FEWEST_SAFE_PHOTOS)).tolist()
        ]:
            log.warning(
                "With fewer than %d photos, %s may take many photos from the imported classes. Add "
                "more, or favour the imported classes with learn --balance -0.3.",
                _FEWEST_SAFE_PHOTOS,
                listing(scant),
            )
        if new and self.is_at_risk:
            log.warning(
                "The new classes resemble the old ones, of which the model has seen few photos or "
                "none, so the old classes are at risk of losing photos to the new. It would help "
                "most to move the model to a better backbone first, with cilkit upgrade, or else "
                "to give everyday photos as learn --unlabelled DIR, or labelled ones of old "
                "classes as import --data DIR. learn --balance -0.3 favours the old classes."
            )

    def onnx_graph(self) -> onnx.ModelProto:
        graph = Builder("head")
        logits = graph.add("Gemm", FEATURES, self.solved.weight, self.solved.bias, transB=1)
        familiarity = graph.add("ReduceMax", graph.add("Softmax", logits), integers(1), keepdims=0)
        return finished_graph(graph, logits, familiarity, *self.weight.shape)

    def onnx_bytes(self) -> int:
        return self.weight.nbytes

    # Changing it.

    def measure(self, features: np.ndarray, labels: np.ndarray) -> None:
        """Learn where the photos of imported classes lie, and leave those classes' rows alone."""
        self.add(features, labels)
        self.measured = self.measured + np.bincount(labels, minlength=len(self.measured))

    def take_unlabelled(self, features: np.ndarray, step_id: str) -> None:
        """The same from photos with no label, which it labels itself where it is sure enough."""
        answer = self.answer(features)
        is_sure = answer.familiarity >= self.solved.line
        labels = answer.logits.argmax(1)[is_sure]
        self.sightings = self.sightings.plus(features[is_sure], labels, step_id)
        self._solved = None
        log.info(
            "Of %d unlabelled photos, %d seem to be of imported classes and %d of added ones. "
            "The model is too unsure of the other %d.",
            len(features),
            self.is_imported[labels].sum(),
            (~self.is_imported[labels]).sum(),
            len(features) - len(labels),
        )

    def set_balance(self, balance: float) -> None:
        self.balance = build(Balance, {"balance": balance}).balance
        self._solved = None

    def follow(self, totals: Totals) -> None:
        self._reorder(totals.places)
        step_ids = [step.record.id for step in totals.steps if step.record.id != OPEN]
        self.sightings = self.sightings.of_steps(step_ids)
        super().follow(totals)

    def keep(self, labels: np.ndarray) -> None:
        self._reorder(labels)
        super().keep(labels)

    def join(self, source: int, target: int) -> None:
        if self.is_imported[source]:
            raise InputError(
                "Two imported classes cannot be joined: each has its own row, and no one row "
                "answers as both do. Map both names to one in your own program."
            )
        now = np.arange(len(self.bias))
        now[source] = target
        self.sightings = self.sightings.relabelled(now)
        super().join(source, target)

    def _reorder(self, places: np.ndarray) -> None:
        if not rows_at(self.is_imported, places).any():
            raise InputError(
                "That would remove every imported class. Keep one, or start a model of the other "
                "classes alone with learn."
            )
        self.sightings = self.sightings.relabelled(labels_now(places, len(self.bias)))
        for name in _BY_CLASS:
            setattr(self, name, rows_at(getattr(self, name), places))

    def _set(
        self,
        statistics: Statistics,
        words: Mapping[int, np.ndarray] | None = None,
        views: Mapping[int, np.ndarray] | None = None,
    ) -> None:
        super()._set(statistics, words, views)
        self._solved = None

    def _solve(self) -> Solved:
        is_taught = self.statistics.counts > self.measured
        is_known = self.is_imported | is_taught
        weight, bias = self.weight, np.where(is_known, self.bias, np.float32(-np.inf))
        if not is_taught.any():
            return Solved(weight, bias, _threshold(1, is_known), np.zeros_like(bias))
        evidence = self.evidence()
        gaussians = stand_ins(evidence)
        fitted = fit(evidence, gaussians, self.balance)
        weight = np.where(
            is_taught[:, None], fitted.weight.float().numpy() + self.mean_weight, weight
        )
        bias = np.where(is_taught, fitted.bias.float().numpy() + self.mean_bias, bias)
        at_means = softmax(gaussians.means.float().numpy()[is_known] @ weight.T + bias).max(1)
        usual_confidence = np.quantile(at_means, 0.5, method="lower")
        kinship = gaussians.rivalry.clamp(min=gaussians.resemblance).float().numpy()
        return Solved(weight, bias, _threshold(float(usual_confidence), is_known), kinship)


def _threshold(usual_confidence: float, is_known: np.ndarray) -> np.ndarray:
    """`usual_confidence` is the top probability at a class's mean. A timid head's is low."""
    chance = 1 / is_known.sum()
    return np.array(chance + _THRESHOLD * (usual_confidence - chance), np.float32)


def _warn_of_synonyms(known: Sequence[str], new: Sequence[str]) -> None:
    """ImageNet's names list several, as `tench, Tinca tinca` does, and a folder's has just one."""
    full_names: dict[str, str] = {}
    for name in known:
        for synonym in name.partition(" (")[0].split(", "):
            if synonym != name:
                full_names.setdefault(synonym.casefold(), name)
    if twins := [name for name in new if name.casefold().replace("_", " ") in full_names]:
        log.warning(
            "Adding %s beside the imported %s. To strengthen an imported class instead, use its "
            "whole name, or shorten that with classes --rename.",
            listing(twins),
            listing(full_names[name.casefold().replace("_", " ")] for name in twins),
        )
