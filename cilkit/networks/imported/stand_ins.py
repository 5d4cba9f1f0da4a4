"""A Gaussian for every class, to stand in for photos that nobody has.

An imported class's row says in which direction its photos lie. The photos at hand say from where,
how far, and how they spread. docs/importing.md gives the whole rule.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.networks.matrices import eigen, whitening_of

# A row's response to photos is 1 if its direction is random. The median row of a head gives under 1
# for photos of another subject, and over 3 for photos of its own.
_UNRELATED_RESPONSE = 1
_RELATED_RESPONSE = 3
_RIVAL_RESPONSE = 20  # a single row with this is as likely as not to be of the same subject

_GUESS_IN_PHOTOS = 1.5  # what a guessed mean counts for
_MOST_PULL = _GUESS_IN_PHOTOS / (_GUESS_IN_PHOTOS + 10)  # on an added class: that at ten photos
_CENTRE_IN_CLASSES = 5  # what the guessed centre counts for, against measured classes
_RIDGE_IN_PHOTOS = 300
_RIDGE_SHARE = 0.4
_BETWEEN_TO_WITHIN = 0.7  # classes usually lie this far apart, in squared lengths


@dataclass(frozen=True)
class Measured:
    """The statistics of the photos at hand."""

    counts: Tensor
    means: Tensor
    scatter: Tensor
    freedom: int


@dataclass(frozen=True)
class Evidence:
    """All that is known of the classes, with a row for each, in float64."""

    weight: Tensor  # less the imported layer's mean row, and zero for an added class
    bias: Tensor
    is_imported: Tensor
    is_taught: Tensor  # `learn` was given photos of it
    statistics: Measured


@dataclass(frozen=True)
class StandIns:
    means: Tensor
    guesses: Tensor  # of the means, from the imported rows alone
    doubt: Tensor  # the share of each mean that is a guess
    whitening: Tensor  # of the covariance that they share
    centre: Tensor  # of the photos that the model will see
    level: Tensor  # equal features, which is what photos of any subject have in common
    resemblance: float  # 1 if the taught classes are of the imported ones' subject, and 0 if not
    rivalry: Tensor  # the same for each imported class by itself


def stand_ins(evidence: Evidence) -> StandIns:
    """Some class must have been taught."""
    statistics = evidence.statistics
    counts = statistics.counts.double()
    doubt = _GUESS_IN_PHOTOS / (_GUESS_IN_PHOTOS + counts)
    taught = statistics.means[evidence.is_taught]

    response = _response(evidence.weight, taught - statistics.means[counts > 0].mean())
    usual = response[evidence.is_imported].median()
    reach = _RELATED_RESPONSE - _UNRELATED_RESPONSE
    resemblance = float(((usual - _UNRELATED_RESPONSE) / reach).clamp(0, 1))
    rivalry = response.square() / (response.square() + _RIVAL_RESPONSE**2)

    # Photos of a few classes of another subject place those classes, and no others. If they moved
    # the other guesses too, these would lie too far from the taught classes to hold them back.
    speak_for_all = resemblance > 0.5 or doubt[evidence.is_imported].mean() < 0.5
    is_guide = counts > 0 if speak_for_all else evidence.is_taught
    seen = statistics.means[is_guide]
    level = seen.mean().expand(seen.shape[1])

    # What related classes share, the imported ones share too. Of another subject, about half.
    shared = resemblance * len(taught) / (len(taught) + 1) + (1 - resemblance) / 2
    guess = level.lerp(taught.mean(0), shared)
    measured = statistics.means[is_guide & ~evidence.is_taught]
    centre = (measured.sum(0) + _CENTRE_IN_CLASSES * guess) / (len(measured) + _CENTRE_IN_CLASSES)

    within = _within(statistics, seen)
    offsets = seen - seen.mean(0)
    between = (offsets.square().sum() + 2 * _BETWEEN_TO_WITHIN * within.trace()) / (len(seen) + 1)
    distance = (between + (seen.mean(0) - centre).square().sum()).sqrt()
    total = statistics.scatter / max(statistics.freedom, 1) + offsets.T @ offsets / len(seen)
    guesses = centre + distance * _directions(evidence.weight, total, within, statistics.freedom)
    guesses += rivalry[:, None] * (taught.mean(0) - centre)

    # An added class's guess is only the centre. Drawn far towards it, it would claim it.
    pull = torch.where(evidence.is_imported, doubt, doubt.clamp(max=_MOST_PULL))
    is_corrected = evidence.is_imported & evidence.is_taught  # its photos may be unlike its row
    means = statistics.means.lerp(guesses, pull.masked_fill(is_corrected, 0)[:, None])
    return StandIns(
        means, guesses, doubt, whitening_of(within), centre, level, resemblance, rivalry
    )


def _response(weight: Tensor, means: Tensor) -> Tensor:
    """Each row's mean squared cosine with the means, in units of a random direction's."""
    return (normalize(means) @ normalize(weight).T).square().mean(0) * weight.shape[1]


def _within(statistics: Measured, seen: Tensor) -> Tensor:
    """The covariance within a class, shrunk the more the fewer photos there are."""
    width = seen.shape[1]
    freedom = statistics.freedom
    # Lone photos show no spread. It is then taken to be about half of their squared length.
    size = float(seen.square().mean()) or 1
    spread = float(statistics.scatter.trace()) / width
    variance = spread / freedom if spread > 1e-9 * size and freedom else size / 2
    ridge = _RIDGE_IN_PHOTOS + _RIDGE_SHARE * freedom
    return (statistics.scatter + ridge * variance * torch.eye(width).to(seen)) / (freedom + ridge)


def _directions(weight: Tensor, total: Tensor, within: Tensor, freedom: int) -> Tensor:
    """Where each row's class lies from the centre.

    Training stops between the row that is the class's offset and the row that is Σ⁻¹ times it, so
    the offset is about √Σ times the row.
    """
    values, vectors = eigen(total)
    ridge = (0.5 + 100 / max(freedom, 1)) * values.mean().clamp(min=within.diagonal().mean())
    return normalize(weight @ vectors * (values.clamp(min=0) + ridge).sqrt() @ vectors.T)
