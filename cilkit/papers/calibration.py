"""What a model's scores mean, learnt from images that it was not trained on."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cilkit.papers import reject_line
from cilkit.papers.heads.base import Head
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.reject_line import KNOWN_REJECTED, ClassRecords, Fold
from cilkit.papers.training.images import ImageSet

log = logging.getLogger(__name__)

_FEWEST_SET_ASIDE = 10
_MOST_SET_ASIDE = 500
_MOST_FOLDS = 4
_MOST_IN_A_FOLD = 2000
_TRUSTED = 50  # a calibration on fewer images than this counts for less


class Scored(NamedTuple):
    """How a model answered probes, which are images that it has not learnt. A row a probe."""

    top_scores: Tensor
    hits: Tensor
    familiarity: Tensor

    @classmethod
    def joined(cls, batches: Iterable[Scored]) -> Scored:
        return cls(*(torch.cat(column) for column in zip(*batches, strict=True)))


@dataclass(frozen=True)
class Confidence:
    """A model's calibration. With `records`, the threshold follows the head as it changes."""

    temperature: float  # it divides the scores
    threshold: float  # an image less familiar than this is of no known class
    images: int  # how many probes stand behind them
    records: ClassRecords | None = field(default=None, compare=False)

    @classmethod
    def estimate(cls, batches: Iterable[Scored]) -> Confidence:
        """The temperature and the threshold that suit these probes."""
        probes = Scored.joined(batches)
        count = len(probes.hits)
        # The share 0.05·(n + 1), rather than 0.05·n, is what a new image falls below.
        place = max(0, KNOWN_REJECTED * (count + 1) - 1) / max(1, count - 1)
        threshold = float(probes.familiarity.double().cpu().quantile(place))
        return cls(best_temperature(probes.top_scores, probes.hits), threshold, count)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Confidence:
        records = ClassRecords.from_json(stored["records"]) if "records" in stored else None
        return cls(stored["temperature"], stored["threshold"], stored["images"], records)

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "temperature": self.temperature,
            "threshold": self.threshold,
            "images": self.images,
        }
        if self.records:
            stored["records"] = self.records.to_json()
        return stored

    def after(self, earlier: Confidence | None, old_classes: int, own_classes: int) -> Confidence:
        """A blend with an earlier calibration, in which each speaks for its own classes.

        The records are left out: `following` gives it some.
        """
        if earlier is None:
            return self
        weight = own_classes * min(self.images, _TRUSTED)
        share = weight / (weight + old_classes * min(earlier.images, _TRUSTED))
        blend = share * self.threshold + (1 - share) * earlier.threshold
        majority = self if share > 0.5 else earlier
        return Confidence(
            self.temperature**share * earlier.temperature ** (1 - share),
            min(blend, majority.threshold),  # a few tight classes must not turn the rest away
            self.images + earlier.images,
        )

    def with_records(self, head: Head) -> Confidence:
        """The same answers, with records if the head can have them. Call it before it changes."""
        if self.records or not isinstance(head, Discriminant):
            return self
        return replace(self, records=reject_line.matching(head, self.threshold))

    def following(self, head: Head, *records: ClassRecords | None) -> Confidence:
        """With the threshold that these records, if any, give for the head as it is now."""
        given = [each for each in records if each]
        if not given or not isinstance(head, Discriminant):
            return self
        classes = len(head.statistics.counts)
        pooled = ClassRecords.empty(classes)
        for each in given:
            pooled = pooled.pooled(each.grown(classes))
        return replace(self, threshold=reject_line.line(head, pooled), records=pooled)


@dataclass(frozen=True)
class Probed:
    """Probes, the head that had not learnt them, and its answers."""

    head: Head
    features: Tensor
    labels: Tensor
    scored: Scored


def own_confidence(head: Cosine) -> Confidence | None:
    """The calibration of a head that keeps its probes' scores itself."""
    calibrated = head.calibration()
    return Confidence(*calibrated) if calibrated else None


def keep_classes(
    head: Head, confidence: Confidence | None, labels: Tensor, exactly: bool = False
) -> Confidence | None:
    """Make the head forget all classes but these, and return the calibration that then suits it.

    `exactly` says that a history will take the others' images out of the scatter too.
    """
    kept = None
    if confidence and confidence.records and isinstance(head, Discriminant):
        records = confidence.records
        counts = head.statistics.counts.cpu()
        kept = records.of(labels.cpu()) if exactly else records.after_removal(labels.cpu(), counts)
    head.keep(labels)
    if isinstance(head, Cosine):
        return own_confidence(head)
    if confidence and kept and kept.exists.any():
        return confidence.following(head, kept)
    return replace(confidence, records=None) if confidence else None


def calibration_of(probed: Sequence[Probed]) -> Confidence | None:
    """The calibration that these probes alone give, with their records, or None without probes."""
    if not probed:
        return None
    confidence = Confidence.estimate(part.scored for part in probed)
    folds = [
        Fold(part.head, part.features, part.labels, part.scored.familiarity)
        for part in probed
        if isinstance(part.head, Discriminant)
    ]
    if not folds:
        return confidence
    classes = max(len(fold.head.statistics.counts) for fold in folds)
    return replace(confidence, records=reject_line.measure(folds, classes))


def combined(
    head: Head,
    earlier: Confidence | None,
    added: Confidence | None,
    old_classes: int,
    added_classes: int,
) -> Confidence | None:
    """The calibration of a head that has just taken in more images. Either part may be missing."""
    if isinstance(head, Cosine):
        return own_confidence(head)
    if added is None:
        return earlier.following(head, earlier.records) if earlier else None
    blend = added.after(earlier, old_classes, added_classes)
    return blend.following(head, earlier.records if earlier else None, added.records)


def best_temperature(scores: Tensor, hits: Tensor) -> float:
    """The temperature at which the top probability best predicts whether the answer is right.

    The targets are Platt's, just short of 0 and 1, so that a few right answers claim no certainty.
    """
    scores = scores.double().cpu().sort(descending=True).values
    gaps = scores[:, 1:] - scores[:, :1]
    if not (gaps.isfinite() & (gaps < 0)).any():
        return 1.0
    right = int(hits.sum())
    targets = torch.where(hits.cpu(), (right + 1) / (right + 2), 1 / (len(hits) - right + 2))
    targets = targets.double()
    typical = -gaps[gaps.isfinite() & (gaps < 0)].median()

    def loss(temperature: Tensor) -> float:
        log_odds = -(gaps / temperature).logsumexp(1)
        return float(
            functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none").sum()
        )

    return float(min(typical * torch.logspace(-3, 1, 401, dtype=torch.float64), key=loss))


def set_aside(images: ImageSet, share: float) -> tuple[ImageSet, ImageSet | None]:
    """Split into images to train on and probes, which are None if there would be too few.

    No class gives all its images, and the frames of a clip stay together.
    """
    if share * len(images) < _FEWEST_SET_ASIDE:
        return images, None
    places = _places(images)
    held = places < min(share, _MOST_SET_ASIDE / len(images))
    if images.clips is not None and not held.any():  # each clip is larger than the share
        held = (places == places.min()) & (places < 1)
    if not held.any():
        return images, None
    return images[~held], images[held]


def assign_folds(images: ImageSet, share: float) -> Tensor:
    """Each image's fold, or −1 if it is in none. A small set gets more folds, so more probes.

    No fold takes a whole class, and the frames of a clip are in one fold.
    """
    if not share or len(images) < _MOST_FOLDS:
        return torch.full((len(images),), -1)
    # A clip's frames are so alike that together they tell little more than one image.
    independent = len(images) if images.clips is None else len(images.clips.unique())
    share = min(share, _MOST_IN_A_FOLD / independent)
    wanted = math.ceil(_MOST_SET_ASIDE / (share * independent))
    count = min(wanted, int(1 / share), _MOST_FOLDS)
    places = _places(images)
    return torch.where(places < min(1, count * share), places // share, -1).long()


def probes_among(images: ImageSet, folds: Tensor) -> Tensor:
    """Which images of the folds to score: all, or evenly spaced frames where clips are long."""
    chosen = folds >= 0
    if images.clips is not None:
        for fold in folds[chosen].unique():
            frames = (folds == fold).nonzero()[:, 0]
            spacing = math.ceil(len(frames) / _MOST_IN_A_FOLD)
            chosen[frames] = torch.arange(len(frames)) % spacing == 0
    return chosen


def _places(images: ImageSet) -> Tensor:
    """Spread each class's clips, or else its images, evenly over 0..1 in a random order.

    A class's only clip or image gets 1, which no share reaches.
    """
    places = torch.ones(len(images))
    for members in images.by_class().values():
        if images.clips is None:
            unit_of = torch.arange(len(members))
        else:
            _, unit_of = images.clips[members].unique(return_inverse=True)
        units = int(unit_of.max()) + 1
        if units > 1:
            places[members] = ((torch.randperm(units) + torch.rand(())) / units)[unit_of]
    if images.clips is not None and (places == 1).all():
        log.warning(
            "Each class has a single instance, whose frames cannot test one another, so these "
            "images cannot calibrate confidence or --reject. Give two instances of a class or more."
        )
    return places
