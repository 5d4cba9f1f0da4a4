"""Counts, means and pooled scatter: all that linear discriminant analysis needs.

The scatter is the sum of (x − μ)(x − μ)ᵀ over all samples, each with its own class's mean μ.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from cilkit.model.exposures import Exposure
from cilkit.model.statistics import Statistics
from cilkit.networks.matrices import add_outer_products
from cilkit.networks.tensors import as_arrays, as_tensors
from cilkit.papers.heads.ridge import cross_validated
from cilkit.papers.heads.state import ClassState, grown


class Overall(NamedTuple):
    """Of all samples, whatever their class."""

    mean: Tensor
    scatter: Tensor


class ClassMeans(ClassState):
    by_class = ("counts", "means")
    audited: ClassVar[tuple[str, ...]] = ("counts", "means")
    counts: Tensor
    means: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(0, dtype=torch.long))
        self.register_buffer("means", torch.zeros(0, width, dtype=torch.float64))

    def grow(self, classes: int) -> None:
        """Add empty classes, up to this many."""
        self.counts = grown(self.counts, classes)
        self.means = grown(self.means, classes)

    def absorb(self, features: Tensor, labels: Tensor) -> Tensor:
        """Add a batch to the counts and the means.

        Returns a row for each sample. Their outer products are what the scatter must gain.
        """
        self.grow(int(labels.max()) + 1)
        if len(labels) == 1:  # its own mean, so there is no spread within the batch
            return self._pool(labels, torch.ones_like(labels), features.double())
        rows = features.to(torch.float64, copy=True)
        classes, class_of_row, added = labels.unique(return_inverse=True, return_counts=True)
        sums = rows.new_zeros(len(classes), rows.shape[1]).index_add_(0, class_of_row, rows)
        batch_means = sums / added[:, None]
        between = self._pool(classes, added, batch_means)
        # A class's centred rows add up to zero, so they can carry its row between the means too.
        centres = batch_means.addcdiv_(between, added[:, None].double().sqrt())
        return rows.sub_(centres.index_select(0, class_of_row))

    def pool(self, other: ClassMeans, places: Tensor | None = None) -> Tensor:
        """Add the other's classes, at these places or at their own.

        Returns a row for each of them that has samples, as `absorb` does for each sample.
        """
        if places is None:
            places = torch.arange(len(other.counts)).to(self.counts)
        self.grow(int(places.max()) + 1)
        present = other.counts > 0
        return self._pool(places[present], other.counts[present], other.means[present])

    def join(self, source: int, target: int) -> Tensor:
        """Move one class's samples to another. Returns the row that the scatter must gain."""
        sources = self.counts.new_tensor([source] if self.counts[source] else [])
        targets = torch.full_like(sources, target)
        between = self._pool(targets, self.counts[sources], self.means[sources])
        self.counts[source] = 0
        self.means[source] = 0
        return between

    def _pool(self, classes: Tensor, added: Tensor, means: Tensor) -> Tensor:
        """Chan et al.'s update. Returns the rows that stand for the distance between the means."""
        before = self.counts[classes].double()
        share = (added / (before + added))[:, None]
        shift = means - self.means[classes]
        self.means.index_add_(0, classes, share * shift)
        self.counts.index_add_(0, classes, added)
        return shift.mul_((before[:, None] * share).sqrt())

    def exposures(self) -> Iterator[Exposure]:
        yield Exposure("one-image", (self.counts == 1).nonzero())

    def spanned_by(self, own_spread: Tensor) -> Exposure:
        """The classes so small that their own rows, (classes, rows, width), span their samples."""
        small = (self.counts > 1) & (self.counts <= own_spread.shape[1] + 1)
        return Exposure("few-images", (small & own_spread.flatten(1).any(1)).nonzero())


class ClassStatistics(ClassMeans):
    audited = (*ClassMeans.audited, "scatter")
    scatter: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("scatter", torch.zeros(width, width, dtype=torch.float64))

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> ClassStatistics:
        """The statistics that gave these `tensors`."""
        statistics = cls(0)
        statistics.load_state_dict(tensors)
        return statistics

    @classmethod
    def from_numpy(cls, statistics: Statistics) -> ClassStatistics:
        arrays = {name: getattr(statistics, name) for name in ("counts", "means", "scatter")}
        return cls.of(as_tensors(arrays))

    def in_numpy(self) -> Statistics:
        """It shares their memory, on the CPU."""
        return Statistics(**as_arrays(self.state_dict()))

    @staticmethod
    def working_bytes(classes: int, width: int) -> int:
        """About ten copies in float64 exist at once, for calibration, solving and saving."""
        return 10 * 8 * width * (classes + width)

    def add(self, features: Tensor, labels: Tensor) -> None:
        """Exact: the result does not depend on order or batch size."""
        add_outer_products(self.scatter, self.absorb(features, labels))

    def merge(self, other: ClassStatistics, places: Tensor | None = None) -> None:
        """As if the other's samples had been added here, with its classes at these places."""
        add_outer_products(self.scatter, self.pool(other, places))
        self.scatter += other.scatter

    def join(self, source: int, target: int) -> Tensor:
        between = super().join(source, target)
        add_outer_products(self.scatter, between)
        return between

    def without(self, features: Tensor, labels: Tensor) -> ClassStatistics:
        """The statistics as if these samples, which must be among them, had never been added."""
        gone = ClassStatistics(features.shape[1]).to(features.device)
        gone.grow(len(self.counts))
        gone.add(features, labels)
        left = ClassStatistics(0)
        left.counts = self.counts - gone.counts
        sums = self.counts[:, None] * self.means - gone.counts[:, None] * gone.means
        left.means = sums / left.counts.clamp(min=1)[:, None] * (left.counts > 0)[:, None]
        # Merging the two parts again would add this for the distance between their means.
        weights = left.counts.double() * gone.counts / self.counts.clamp(min=1)
        between = (left.means - gone.means) * weights.sqrt()[:, None]
        left.scatter = self.scatter - gone.scatter - between.T @ between
        return left

    def columns(self, which: Tensor | slice) -> ClassStatistics:
        """The statistics of some of the features."""
        part = ClassStatistics(0)
        part.counts = self.counts.clone()
        part.means = self.means[:, which].clone()
        part.scatter = self.scatter[which][:, which].clone()
        return part

    def overall(self) -> Overall:
        mean = self.counts.double() @ self.means / self.counts.sum()
        offsets = self.means - mean
        return Overall(mean, self.scatter + (offsets.T * self.counts) @ offsets)

    @property
    def freedom(self) -> int:
        """The scatter's degrees of freedom: each class's mean has taken one."""
        return int(self.counts.sum() - self.counts.count_nonzero())

    def keep(self, classes: Tensor) -> None:
        """The scatter cannot give up a class's share, so it shrinks to keep Σ as it was."""
        before = self.freedom
        super().keep(classes)
        self.scatter *= self.freedom / max(before, 1)

    def exposures(self) -> Iterator[Exposure]:
        yield from super().exposures()
        if self.freedom < len(self.scatter):
            yield Exposure("small-set", (self.counts > 1).nonzero())

    def spread_within(self, whitening: Tensor) -> float:
        """The mean squared distance of a whitened sample from its class's mean."""
        return float((whitening * (self.scatter @ whitening)).sum()) / max(self.freedom, 1)

    def noise_gain(self, whitening: Tensor, sample_weight: float) -> float:
        """By how much whitening multiplies an unseen sample's squared distance from its class.

        The whitening shrinks the samples that it was made from more than it does others, in
        proportion to the `sample_weight` that each has in the scatter.
        """
        total = float(self.scatter.trace())
        whitened = float((whitening * (self.scatter @ whitening)).sum())
        if whitened < 1e-12:  # no spread to go by, so every direction counts alike
            return float(whitening.square().sum()) / len(whitening)
        # A sample's mean leverage: leaving it out divides its distance by one less that.
        leverage = sample_weight * whitened / (max(self.freedom, 1) * int(self.counts.sum()))
        return whitened / total / max(1 - leverage, 1e-6)

    def regularised(self, scales: Tensor, penalty: float | None = None) -> Tensor:
        """The covariance with a ridge of penalty·scales². The default is the `best_penalty`."""
        if penalty is None:
            penalty = self.best_penalty(scales)
        if not penalty:
            return torch.eye(len(scales)).to(scales)
        return (self.scatter + penalty * scales.square().diag()) / int(self.counts.sum())

    def best_penalty(self, scales: Tensor) -> float:
        """The multiple of diag(scales²) in the scatter that best predicts unseen samples' labels.

        Ridge regression on one-hot labels finds the same directions as LDA with that ridge, so its
        cross-validation can choose for both.
        """
        counts = self.counts.double()
        samples = int(self.counts.sum())
        overall = self.overall()
        if self.scatter.trace() <= 1e-20 * overall.scatter.trace():  # one image a class: no spread
            return 0
        return cross_validated(
            xx=overall.scatter / scales / scales[:, None],
            xy=((self.means - overall.mean) / scales).T * counts,
            yy=samples - float(counts.square().sum()) / samples,
            samples=samples,
        ).penalty
