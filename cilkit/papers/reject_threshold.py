"""The threshold of `--reject` for heads that keep class means.

Familiarity is a cosine in a space that moves whenever the head learns, so an old threshold says
little. It is worked out afresh instead, from simulated images around today's class means. What the
probes showed, and a simulation would not, is kept as a few numbers a class and corrects it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.model.calibration import KNOWN_REJECTED
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.heads.statistics import ClassMeans

_FULL_CLASS = 20  # a class counts by its images up to this many, so that none drowns the others
_MOST_CLASSES_SIMULATED = 512
_DRAWS = 16384
_QUICK_DRAWS = 2048
_MOST_NUMBERS_AT_ONCE = 2**22
_HIGHEST_COSINE = 0.9999
_LINEAR_BELOW = 0.15  # the cotangent under which clarity stops being its logarithm
# The probes of the same images, taken in other steps, shift together by about this many of their
# standard deviations. So a smaller shift is mostly put down to the steps.
_SHIFT_DOUBTED = 0.4
_STANDARD_ERRORS = 4  # by which the probes' variance must differ from the simulation's to count
_TINY = 1e-12


@dataclass(frozen=True)
class Fold:
    """Probes, and the head that scored them without having learnt them."""

    head: Discriminant
    features: Tensor
    labels: Tensor
    familiarity: Tensor


@dataclass(frozen=True)
class ClassRecords:
    """What the probes showed. Each field has a number a class: a mean over the class's probes.

    A probe's gap is its clarity less the mean clarity of simulated images of its class.
    """

    probes: Tensor  # how many there were
    spread: Tensor  # the squared distance of an image from its class's true mean, before whitening
    gap: Tensor
    squared_gap: Tensor
    expected_squared_gap: Tensor  # if the probes were like the simulated images
    faded: Tensor  # the share of their weight in the covariance that removals took from its images

    @classmethod
    def empty(cls, classes: int) -> ClassRecords:
        return cls(*(torch.zeros(classes, dtype=torch.float64) for _ in fields(cls)))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> ClassRecords:
        records = cls.empty(stored["classes"])
        for name, column in vars(records).items():
            column[stored["labels"]] = torch.tensor(stored[name], dtype=torch.float64)
        return records

    def to_json(self) -> dict[str, Any]:
        """Only the classes that have a record are listed."""
        labels = self.exists.nonzero()[:, 0]
        columns = {name: column[labels].tolist() for name, column in vars(self).items()}
        return {"classes": len(self.probes), "labels": labels.tolist(), **columns}

    @property
    def exists(self) -> Tensor:
        """Which classes have a record. One made by `matching` has a spread and no probes."""
        return (self.probes > 0) | (self.spread > 0)

    def of(self, labels: Tensor) -> ClassRecords:
        """The records of these classes, in this order."""
        return ClassRecords(**{name: column[labels] for name, column in vars(self).items()})

    def after_removal(self, labels: Tensor, counts: Tensor) -> ClassRecords:
        """The records of the classes that stay. `counts` has every class's images before that.

        The removed images stay in the scatter, which shrinks as a whole, so each weighs less.
        """
        freedom = (counts - 1).clamp(min=0)
        staying = freedom[labels].sum() / freedom.sum().clamp(min=1)
        kept = self.of(labels)
        return replace(kept, faded=1 - staying * (1 - kept.faded))

    def joined(self, source: int, target: int, statistics: ClassMeans) -> ClassRecords:
        """The records once the source class is part of the target. `statistics` are from before."""
        both = self.of(torch.tensor([target])).pooled(self.of(torch.tensor([source])))
        counts = statistics.counts[[source, target]].double()
        gap = statistics.means[source] - statistics.means[target]
        widening = float(counts.prod() / counts.sum().square() * gap.square().sum())
        both = replace(both, spread=both.spread + widening * both.exists)
        records = self.grown(len(self.probes))
        for name, column in vars(records).items():
            column[target] = getattr(both, name)[0]
        return records

    def placed(self, places: Tensor, classes: int) -> ClassRecords:
        """The same records in a model of so many classes, where class i is at `places[i]`."""
        records = ClassRecords.empty(classes)
        for name, column in vars(records).items():
            column[places] = getattr(self, name)
        return records

    def grown(self, classes: int) -> ClassRecords:
        """The same records in a model that has since gained classes."""
        return self.placed(torch.arange(len(self.probes)), classes)

    def pooled(self, other: ClassRecords) -> ClassRecords:
        """The records of both sets of probes together. The classes must be the same."""
        probes = self.probes + other.probes
        share = torch.where(probes > 0, other.probes / probes, (~self.exists).double())
        columns = {
            name: column.lerp(getattr(other, name), share) for name, column in vars(self).items()
        }
        return ClassRecords(**(columns | {"probes": probes}))

    def overall(self, column: Tensor) -> float:
        """A column's mean over all probes."""
        return float(column @ self.probes / self.probes.sum().clamp(min=1))


def measure(folds: Sequence[Fold], classes: int) -> ClassRecords:
    """Compare each fold's probes with simulated images of their classes, under the fold's head."""
    labels = torch.cat([fold.labels.cpu() for fold in folds])
    probes = labels.bincount(minlength=classes).double()

    def by_class(values: list[Tensor]) -> Tensor:
        return labels.bincount(torch.cat(values).double(), classes) / probes.clamp(min=1)

    spread = by_class([_spread_shown(fold) for fold in folds])
    gaps = []
    expected = []
    for fold in folds:
        present, position = fold.labels.cpu().unique(return_inverse=True)
        noise = spread[present] * fold.head.noise_gain()
        simulated = _simulate(fold.head, present, noise, _QUICK_DRAWS)
        gaps.append(_clarity(fold.familiarity.cpu()) - simulated.mean(1)[position])
        # The simulated mean is itself off by chance, which widens the gaps.
        expected.append(simulated.var(1)[position] * (1 + 1 / simulated.shape[1]))
    squares = [gap.square() for gap in gaps]
    return ClassRecords(
        probes=probes,
        spread=spread,
        gap=by_class(gaps),
        squared_gap=by_class(squares),
        expected_squared_gap=by_class(expected),
        faded=torch.zeros_like(probes),
    )


def threshold_of(head: Discriminant, records: ClassRecords) -> float:
    """The familiarity that 5% of new images of the head's classes should fall below."""
    labels = _classes_to_simulate(head)
    own = records.of(labels)
    usual_spread = records.spread[records.exists].mean()
    counts = head.statistics.counts.cpu()
    gain = head.noise_gain(sample_weight=1 - float((records.faded * counts).sum() / counts.sum()))
    noise = gain * torch.where(own.exists, own.spread, usual_spread)
    simulated = _simulate(head, labels, noise, _DRAWS)
    return _low_familiarity(head, labels, _corrected(simulated, own, records))


def matching(head: Discriminant, threshold: float) -> ClassRecords:
    """Records for a model that stored only its threshold: the one spread that gives it."""
    labels = _classes_to_simulate(head)
    lengths = _mean_vectors(head)[labels].square().sum(1)
    scale = float(lengths.mean()) + _TINY
    # Bisection, since more noise gives a lower threshold.
    narrow = 1e-5 * scale
    wide = 1e2 * scale
    for _ in range(14):
        noise = math.sqrt(narrow * wide)
        simulated = _simulate(head, labels, torch.full((len(labels),), noise), _QUICK_DRAWS)
        if _low_familiarity(head, labels, simulated) > threshold:
            narrow = noise
        else:
            wide = noise
    records = ClassRecords.empty(len(head.statistics.counts))
    records.spread[head.statistics.counts.cpu() > 0] = noise / head.noise_gain()
    return records


def _corrected(simulated: Tensor, own: ClassRecords, everything: ClassRecords) -> Tensor:
    """Move and widen each class's row of clarities, as far as the probes give good cause to."""
    probes = float(everything.probes.sum())
    if not probes:
        return simulated
    shift = everything.overall(everything.gap)
    variance = max(everything.overall(everything.squared_gap) - shift**2, _TINY)
    expected = max(everything.overall(everything.expected_squared_gap), _TINY)

    believed_shift = shift * shift**2 / (shift**2 + _SHIFT_DOUBTED**2 * variance)
    # The logarithm of a variance of n values has a squared standard error of 2/n.
    surprise = math.log(variance / expected) ** 2 * probes / 2
    trust = max(0, 1 - _STANDARD_ERRORS**2 / max(surprise, _TINY))

    # A class without probes is taken to be like all the others together.
    probed = own.probes > 0
    own_variance = own.squared_gap - own.gap.square()
    moves = believed_shift + trust * torch.where(probed, own.gap - shift, 0)
    excess = torch.where(probed, own_variance - own.expected_squared_gap, variance - expected)
    means = simulated.mean(1, keepdim=True)
    widening = (1 + trust * excess / simulated.var(1).clamp(min=_TINY)).clamp(min=0).sqrt()
    corrected = means + moves[:, None] + widening[:, None] * (simulated - means)
    matched = own.exists & ~probed  # its spread stands for the corrections too
    return torch.where(matched[:, None], simulated, corrected)


def _simulate(head: Discriminant, labels: Tensor, noise: Tensor, draws: int) -> Tensor:
    """The clarity of about so many simulated images in all, with a row for each of these classes.

    An image is its class's whitened mean plus noise that is alike in every direction. `noise`
    has its mean squared length for each class.
    """
    means = _mean_vectors(head)
    counts = head.statistics.counts.cpu()
    directions = normalize(means[counts > 0])
    width = means.shape[1]
    noise = noise.float()
    squared_lengths = means[labels].square().sum(1).clamp(min=_TINY)

    # A mean of few images is off by chance, and new images do not share that part of it. The
    # origin of the angles moves along with each mean, by one part in the classes plus one.
    mean_errors = noise / counts[labels].clamp(min=1)
    by_chance = mean_errors * len(directions) / (len(directions) + 1)
    unshared = (by_chance / squared_lengths).clamp(max=2)
    centres = means[labels] * (1 - unshared[:, None])
    variances = (noise + mean_errors - unshared.square() * squared_lengths).clamp(min=0) / width

    each = max(4, draws // len(labels))
    rows = torch.arange(len(labels)).repeat_interleave(each)
    random = torch.Generator().manual_seed(0)  # its own, so that no other draw is disturbed
    cosines = []
    for batch in rows.split(max(1, _MOST_NUMBERS_AT_ONCE // max(directions.shape))):
        offsets = torch.randn(len(batch), width, generator=random) * variances[batch, None].sqrt()
        cosines.append((normalize(centres[batch] + offsets) @ directions.T).amax(1))
    return _clarity(torch.cat(cosines)).view(len(labels), each)


def _mean_vectors(head: Discriminant) -> Tensor:
    """The whitened class means, from the origin of familiarity's angles."""
    solution = head.solution(torch.float32)
    return (solution.means + solution.offset).cpu()


def _spread_shown(fold: Fold) -> Tensor:
    """Each probe's squared distance from its class's mean, less that mean's own error."""
    statistics = fold.head.statistics
    labels = fold.labels.to(statistics.counts.device)
    distances = (fold.features.to(statistics.means) - statistics.means[labels]).square().sum(1)
    return (distances / (1 + 1 / statistics.counts[labels])).cpu()


def _classes_to_simulate(head: Discriminant) -> Tensor:
    seen = head.statistics.counts.cpu().nonzero()[:, 0]
    return seen[:: math.ceil(len(seen) / _MOST_CLASSES_SIMULATED)]


def _low_familiarity(head: Discriminant, labels: Tensor, clarities: Tensor) -> float:
    """The threshold, given a row of clarities for each of these classes."""
    weights = head.statistics.counts.cpu()[labels].clamp(max=_FULL_CLASS)
    ascending, order = clarities.flatten().sort()
    below = weights.repeat_interleave(clarities.shape[1])[order].cumsum(0).double()
    clarity = ascending[torch.searchsorted(below, KNOWN_REJECTED * below[-1])]
    cotangent = _LINEAR_BELOW * clarity.sinh()
    return float(cotangent / (1 + cotangent.square()).sqrt())


def _clarity(cosines: Tensor) -> Tensor:
    """The logarithm of the angle's cotangent, which is signal over noise, made linear near 0.

    An image that shows its class half as clearly loses the same clarity, however the space moves.
    """
    cosines = cosines.double().clamp(-_HIGHEST_COSINE, _HIGHEST_COSINE)
    cotangents = cosines / (1 - cosines.square()).sqrt()
    return (cotangents / _LINEAR_BELOW).asinh()
