"""An imported output layer, and rows for the classes that `learn` has taught it since.

The scores are always linear. An imported row changes only if its class is taught photos, so the
order among the other imported classes is for ever the source's.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from cilkit.errors import InputError
from cilkit.networks.imported.rows import fit
from cilkit.networks.imported.sightings import Sightings
from cilkit.networks.imported.stand_ins import Evidence, stand_ins
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.cosine.probes import Calibrated
from cilkit.papers.heads.state import Exposure, grown
from cilkit.settings.importing import Balance

_OWN_BY_CLASS = ("weight", "bias", "is_imported", "measured")
_SOLVED = "solved."
_LINE = 0.25  # of the way from chance to the usual confidence


@dataclass(frozen=True)
class Solved:
    """What follows from the statistics. It is stored too, because solving takes seconds."""

    weight: Tensor
    bias: Tensor
    line: Tensor  # the top probability below which an image is rejected
    kinship: Tensor  # for each imported class, 1 if the taught ones are of its subject, 0 if not


class Imported(Cosine):
    """The cosine scores that it inherits serve only to check the labels of a step's photos."""

    name = "imported"
    Settings = Balance
    by_class = (*Cosine.by_class, *_OWN_BY_CLASS)
    audited = (
        *Cosine.audited,
        *_OWN_BY_CLASS,
        "mean_weight",
        "mean_bias",
        *(f"sightings.{name}" for name in Sightings.audited),
    )
    can_inherit = False

    weight: Tensor  # as imported, and zero for an added class
    bias: Tensor
    is_imported: Tensor
    measured: Tensor  # how many of each class's photos came with the import, and so taught nothing
    mean_weight: Tensor  # of the whole imported layer; a softmax ignores what all rows share
    mean_bias: Tensor

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.sightings = Sightings(width)
        self.register_buffer("weight", torch.zeros(0, width))
        self.register_buffer("bias", torch.zeros(0))
        self.register_buffer("is_imported", torch.zeros(0, dtype=torch.bool))
        self.register_buffer("measured", torch.zeros(0, dtype=torch.long))
        self.register_buffer("mean_weight", torch.zeros(width))
        self.register_buffer("mean_bias", torch.zeros(()))
        self._solved: Solved | None = None

    @classmethod
    def of_layer(cls, weight: Tensor, bias: Tensor) -> Imported:
        head = cls(weight.shape[1])
        head.weight = weight.clone()
        head.bias = bias.clone()
        head.is_imported = torch.ones(len(weight), dtype=torch.bool)
        head.mean_weight = weight.mean(0)
        head.mean_bias = bias.mean()
        head._grow(len(weight))
        return head

    @property
    def is_taught(self) -> Tensor:
        return self.statistics.counts > self.measured

    @property
    def is_unseen(self) -> Tensor:
        """The imported classes of which it has seen no photo, with a label or without."""
        unseen = self.is_imported & (self.statistics.counts == 0)
        return unseen.index_fill(0, self.sightings.labels, False)

    @property
    def is_at_risk(self) -> bool:
        """Whether most imported classes are unseen, and of the same subject as the taught ones."""
        exposed = self.is_unseen & (self.solved().kinship.to(self.bias) > 0.5)
        return bool(exposed.sum() > self.is_imported.sum() / 2)

    def measure(self, features: Tensor, labels: Tensor) -> None:
        """Learn where the photos of imported classes lie, and leave those classes' rows alone."""
        self.update(features, labels)
        self.measured += labels.bincount(minlength=len(self.measured))

    def sight(self, features: Tensor, step_id: str) -> Tensor:
        """The same from photos with no label, which it labels itself.

        Returns the labels of those that it is sure enough of to use.
        """
        scores = self(features)
        is_sure = scores.softmax(1).amax(1) >= float(self.solved().line)
        labels = scores.argmax(1)[is_sure]
        self.sightings.add(features[is_sure], labels, step_id)
        self._solved = None
        return labels

    def keep_sightings_of(self, step_ids: list[str]) -> None:
        self.sightings.keep_steps(step_ids)
        self._solved = None

    def set_balance(self, options: Balance) -> None:
        self.options = options
        self._solved = None

    def join(self, source: int, target: int) -> None:
        """The source is the later class."""
        if self.is_imported[source]:
            raise InputError(
                "Two imported classes cannot be joined: each has its own row, and no one row "
                "answers as both do. Map both names to one in your own program."
            )
        super().join(source, target)
        self.sightings.labels[self.sightings.labels == source] = target
        self._solved = None

    def keep(self, classes: Tensor) -> None:
        if not self.is_imported[classes].any():
            raise InputError(
                "That would remove every imported class. Keep one, or start a model of the other "
                "classes alone with learn."
            )
        super().keep(classes)
        self.sightings.keep(classes)
        for name in _OWN_BY_CLASS:
            setattr(self, name, getattr(self, name)[classes])
        self._solved = None

    def tensors(self) -> dict[str, Tensor]:
        solved = {_SOLVED + name: tensor for name, tensor in vars(self.solved()).items()}
        return self.state_dict() | solved

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        super().load_state_dict(state_dict, strict, assign)
        self._solved = None
        if f"{_SOLVED}weight" in state_dict:
            self._solved = Solved(*(state_dict[_SOLVED + part.name] for part in fields(Solved)))

    def exposures(self) -> Iterator[Exposure]:
        yield from super().exposures()
        yield from self.sightings.exposures()

    def calibration(self) -> Calibrated:
        """The temperature stays 1, so the probabilities are the source's own."""
        return Calibrated(1.0, float(self.solved().line), int(self.statistics.counts.sum()))

    def forward(self, features: Tensor) -> Tensor:
        solved = self.solved()
        return linear(features, solved.weight.to(features), solved.bias.to(features))

    def familiarity(self, features: Tensor, scores: Tensor) -> Tensor:
        return scores.softmax(1).amax(1)

    def solved(self) -> Solved:
        if self._solved is None:
            # Callers may have gradients off, or tensors that allow none.
            with torch.inference_mode(False), torch.no_grad():
                self._solved = self._solve()
        return self._solved

    def _solve(self) -> Solved:
        is_taught = self.is_taught
        is_known = self.is_imported | is_taught
        weight, bias = self.weight, self.bias.masked_fill(~is_known, -torch.inf)
        if not is_taught.any():
            return Solved(weight, bias, _line(1, is_known), torch.zeros_like(bias))

        evidence = Evidence(
            weight=(self.weight - self.mean_weight).double() * self.is_imported[:, None],
            bias=(self.bias - self.mean_bias).double() * self.is_imported,
            is_imported=self.is_imported,
            is_taught=is_taught,
            statistics=self.sightings.pooled_with(self.statistics),
        )
        gaussians = stand_ins(evidence)
        fitted = fit(evidence, gaussians, self.options.balance)
        weight = torch.where(is_taught[:, None], fitted.weight.float() + self.mean_weight, weight)
        bias = torch.where(is_taught, fitted.bias.float() + self.mean_bias, bias)
        at_means = linear(gaussians.means[is_known].float(), weight, bias).softmax(1).amax(1)
        kinship = gaussians.rivalry.clamp(min=gaussians.resemblance).float()
        return Solved(weight, bias, _line(float(at_means.median()), is_known), kinship)

    def _grow(self, classes: int) -> None:
        super()._grow(classes)
        for name in _OWN_BY_CLASS:
            setattr(self, name, grown(getattr(self, name), classes))
        self._solved = None


def _line(usual_confidence: float, is_known: Tensor) -> Tensor:
    """`usual_confidence` is the top probability at a class's mean. A timid head's is low."""
    chance = 1 / int(is_known.sum())
    return torch.tensor(chance + _LINE * (usual_confidence - chance))
