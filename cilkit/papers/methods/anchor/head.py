"""The head of the method `anchor`: a Gaussian for each class. docs/anchor.md has the maths."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from cilkit.model.exposures import Exposure
from cilkit.networks.matrices import eigen, whitening_of
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.heads.ridge import feature_scales
from cilkit.papers.heads.state import grown
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.settings.flags import Key
from cilkit.settings.schemas import settings

AXES = 32
_MOST_AXES = 2**16  # in all: from 2,049 classes on, each has fewer
_SOFTNESS = 4  # brings an uncalibrated model's confidence near its accuracy; no answer changes
_NOT_CHOSEN = -1


def axes_each(classes: int) -> int:
    return max(1, min(AXES, _MOST_AXES // classes))


@settings
class GaussiansSettings:
    spread: NonNegativeFloat = 0.2  # the weight of a class's own axes beside the shared covariance
    # The most log-likelihood that the plastic network's features can cost a class.
    plastic_limit: Annotated[NonNegativeFloat, Key("sway")] = 10


@dataclass(frozen=True)
class _SolvedAxes:
    """A linear layer that gives an image's whitened distance along each axis of each class."""

    weight: Tensor
    bias: Tensor
    log_volumes: Tensor  # by how much its axes widen each class


class Gaussians(Discriminant):
    """One covariance for all features, and each class's main axes in the anchor's features."""

    name = "gaussians"
    Settings = GaussiansSettings
    by_class = (*Discriminant.by_class, "axes")
    audited = (*by_class, "statistics.scatter", "penalty")

    statistics: ClassStatistics
    axes: Tensor  # (classes, up to AXES, the anchor's width), each as long as its deviation
    penalty: Tensor  # the covariance's ridge: stored, because choosing it is slow
    _solved_axes: _SolvedAxes | None = None

    def __init__(self, width: int, options: Any = None) -> None:
        super().__init__(width, options)
        self.statistics = ClassStatistics(width)
        self.register_buffer("axes", torch.zeros(0, AXES, width, dtype=torch.bfloat16))
        self.register_buffer("penalty", torch.tensor(_NOT_CHOSEN, dtype=torch.float64))

    @classmethod
    def of(cls, statistics: ClassStatistics, axes: Tensor, options: Any = None) -> Gaussians:
        head = cls(0, options)
        head.statistics = statistics
        head.axes = axes
        return head

    @staticmethod
    def working_bytes(classes: int, width: int, images: int) -> int:
        """The statistics, the axes as they are solved, and the features that they come from."""
        axes = classes * axes_each(classes)
        examples = min(images, 64 * classes)
        return ClassStatistics.working_bytes(classes, width) + 4 * width * (4 * axes + 2 * examples)

    @property
    def anchor_width(self) -> int:
        return self.axes.shape[2]

    @property
    def exact_statistics(self) -> ClassStatistics:
        return self.statistics

    def tensors(self) -> dict[str, Tensor]:
        self.covariance()  # chooses its penalty now, instead of at every load
        return super().tensors()

    def exposures(self) -> Iterator[Exposure]:
        yield from self.statistics.exposures()
        yield self.statistics.spanned_by(self.axes)

    def covariance(self) -> Tensor:
        scales = feature_scales(self.statistics.scatter.diagonal())
        if self.penalty == _NOT_CHOSEN:
            self.penalty.fill_(self.statistics.best_penalty(scales))
        return self.statistics.regularised(scales, float(self.penalty))

    def noise_gain(self, sample_weight: float = 1) -> float:
        whitening = self.solution(torch.float32).whitening.double()
        return self.statistics.noise_gain(whitening, sample_weight)

    def spread_within(self, whitening: Tensor) -> float:
        return self.statistics.spread_within(whitening)

    def forget_solution(self) -> None:
        super().forget_solution()
        self._solved_axes = None

    def keep(self, classes: Tensor) -> None:
        self.statistics.keep(classes)
        self.axes = self.axes[classes]
        self.penalty.fill_(_NOT_CHOSEN)
        self.forget_solution()

    def learn(self, added: ClassStatistics, examples: dict[int, Tensor]) -> None:
        """Take in more images: their statistics, and by class the features of some of them."""
        statistics = self.statistics
        statistics.grow(len(added.counts))
        added.grow(len(statistics.counts))
        counts_before = statistics.counts.clone()
        mean_shifts = (added.means - statistics.means)[:, : self.anchor_width]
        statistics.merge(added)
        self.penalty.fill_(_NOT_CHOSEN)
        self.forget_solution()

        classes = len(statistics.counts)
        count = min(self.axes.shape[1], axes_each(classes))  # the main ones come first
        self.axes = grown(self.axes[:, :count].contiguous(), classes)
        whitening = self._rough_whitening()
        for label, features in examples.items():
            new_share = float(added.counts[label] / (counts_before[label] + added.counts[label]))
            own = features[:, : self.anchor_width].to(whitening)
            # The outer products of these rows add up to the class's covariance.
            rows = torch.cat(
                [
                    self.axes[label].float() * (1 - new_share) ** 0.5,
                    (own - own.mean(0)) * (new_share / len(own)) ** 0.5,
                    mean_shifts[label, None].float() * (new_share * (1 - new_share)) ** 0.5,
                ]
            )
            white = rows @ whitening
            main_mixtures = eigen((white @ white.T).double()).vectors[:, -count:]
            self.axes[label] = main_mixtures.flip(1).T.float() @ rows

    def _rough_whitening(self) -> Tensor:
        """An axis counts by how far it stands out from the shared covariance."""
        width = self.anchor_width
        shared = self.statistics.scatter[:width, :width]
        strength = 0.01 + width / int(self.statistics.counts.sum())
        ridge = strength * feature_scales(shared.diagonal()) ** 2
        return whitening_of(shared + ridge.diag()).float()

    def _solve_axes(self, dtype: torch.dtype) -> _SolvedAxes:
        """By Woodbury's identity, each class's axes take a square off the shared distance."""
        shared = self.solution(dtype)
        width = self.anchor_width
        # The whitening is triangular, so its corner whitens the anchor's features alone.
        white = self.axes.to(dtype) @ shared.whitening[:width, :width]
        variances, mixtures = eigen((white @ white.mT).double())
        # Sampling noise alone gives a small class long axes, of about its mean's error.
        own = self.options.spread * (variances - shared.mean_errors[:, None]).clamp(min=0)
        lengths = (own / (1 + own) / variances.clamp(min=1e-12)).sqrt()
        axes = (lengths[:, :, None] * mixtures.mT).to(dtype) @ white
        means_along_axes = axes @ shared.means[:, :width, None]
        return _SolvedAxes(
            weight=axes.flatten(0, 1),
            bias=-means_along_axes.flatten(),
            log_volumes=own.log1p().sum(1).to(dtype) / 2,
        )

    def forward(self, features: Tensor) -> Tensor:
        if self._solved_axes is None or self._solved_axes.weight.dtype != features.dtype:
            self._solved_axes = self._solve_axes(features.dtype)
        axes = self._solved_axes
        width = self.anchor_width
        white = self.whiten(features)
        along_axes = functional.linear(white[:, :width], axes.weight, axes.bias)
        along_axes = along_axes.unflatten(1, (-1, self.axes.shape[1]))
        scores = self.linear_scores(white) + along_axes.square().sum(2) / 2 - axes.log_volumes
        if width < white.shape[1]:
            scores += self._plastic_excess(white)
        return scores / _SOFTNESS

    def _plastic_excess(self, white: Tensor) -> Tensor:
        """What the plastic features cost each class beyond the limit, which it gets back.

        An old class's plastic mean is an estimate, so it may settle only close calls.
        """
        means = self.solution(white.dtype).means[:, self.anchor_width :]
        scores = white[:, self.anchor_width :] @ means.T - means.square().sum(1) / 2
        return (scores.amax(1, keepdim=True) - self.options.plastic_limit - scores).clamp(min=0)
