"""What a model's scores mean, learnt from images that it was not trained on."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from cilkit.model import calibration
from cilkit.papers import reject_threshold
from cilkit.papers.heads.base import Head
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.reject_threshold import ClassRecords, Fold
from cilkit.papers.training.images import ImageSet
from cilkit.storage.steps import Step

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
class Confidence(calibration.Confidence):
    """A model's calibration. With `records`, the threshold follows the head as it changes."""

    records: ClassRecords | None = field(default=None, compare=False)

    @classmethod
    def estimate(cls, batches: Iterable[Scored]) -> Confidence:
        """The temperature and the threshold that suit these probes."""
        probes = Scored.joined(batches)
        familiarity = probes.familiarity.double().cpu().numpy()
        threshold = calibration.reject_threshold(familiarity, np.ones(len(familiarity)))
        return cls(_temperature(probes.top_scores, probes.hits), threshold, len(familiarity))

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
        if self.records or not head.has_class_means:
            return self
        return replace(
            self, records=reject_threshold.matching(cast(Discriminant, head), self.threshold)
        )

    def following(self, head: Head, *records: ClassRecords | None) -> Confidence:
        """With the threshold that these records, if any, give for the head as it is now."""
        given = [each for each in records if each]
        if not given or not head.has_class_means:
            return self
        head = cast(Discriminant, head)
        classes = len(head.statistics.counts)
        pooled = ClassRecords.empty(classes)
        for each in given:
            pooled = pooled.pooled(each.grown(classes))
        return replace(self, threshold=reject_threshold.threshold_of(head, pooled), records=pooled)


@dataclass(frozen=True)
class StepBlend:
    """The temperatures that a calibration is a blend of, so that a step's can be undone."""

    start: tuple[float, int] | None = None  # with its number of probes, before the first of them
    steps: dict[str, tuple[float, int, int]] = field(default_factory=dict)  # and of their classes

    @classmethod
    def from_json(cls, confidence: dict[str, Any] | None) -> StepBlend:
        return cls(**(confidence or {}).get("blend", {}))

    def to_json(self) -> dict[str, Any]:
        return {"blend": vars(self)} if self.steps else {}

    def plus(
        self, earlier: Confidence | None, step_id: str, own: Confidence, classes: int
    ) -> StepBlend:
        start = (earlier.temperature, earlier.images) if earlier and not self.steps else self.start
        return StepBlend(start, {**self.steps, step_id: (own.temperature, own.images, classes)})

    def merged(self, other: StepBlend) -> StepBlend:
        return StepBlend(self.start or other.start, {**self.steps, **other.steps})

    def for_steps(
        self, confidence: Confidence | None, steps: Sequence[Step]
    ) -> tuple[Confidence | None, StepBlend]:
        """Both as they would be if these steps alone had come."""
        left = {s.record.id: self.steps[s.record.id] for s in steps if s.record.id in self.steps}
        if confidence is None or len(left) == len(self.steps):
            return confidence, self
        blend = self.start and Confidence(self.start[0], 0, self.start[1])
        old_classes = 0
        for step in steps:
            if step.record.id in left:
                temperature, images, classes = left[step.record.id]
                blend = Confidence(temperature, 0, images).after(blend, old_classes, classes)
            old_classes += len(step.classes)
        if blend is None:
            return None, StepBlend()
        restored = replace(confidence, temperature=blend.temperature, images=blend.images)
        return restored, StepBlend(self.start, left)


@dataclass(frozen=True)
class Probed:
    """Probes, the head that had not learnt them, and its answers."""

    head: Head
    features: Tensor
    labels: Tensor
    scored: Scored


def keep_classes(head: Head, confidence: Confidence | None, labels: Tensor) -> Confidence | None:
    """Make the head forget all classes but these, and return the calibration that then suits it."""
    kept = None
    if confidence and confidence.records:
        counts = cast(Discriminant, head).statistics.counts.cpu()
        kept = confidence.records.after_removal(labels.cpu(), counts)
    head.keep(labels)
    if confidence and kept and kept.exists.any():
        return confidence.following(head, kept)
    return replace(confidence, records=None) if confidence else None


def calibration_of(probed: Sequence[Probed]) -> Confidence | None:
    """The calibration that these probes alone give, with their records, or None without probes."""
    if not probed:
        return None
    confidence = Confidence.estimate(part.scored for part in probed)
    folds = [
        Fold(cast(Discriminant, part.head), part.features, part.labels, part.scored.familiarity)
        for part in probed
        if part.head.has_class_means
    ]
    if not folds:
        return confidence
    classes = max(len(fold.head.statistics.counts) for fold in folds)
    return replace(confidence, records=reject_threshold.measure(folds, classes))


def combined(
    head: Head,
    earlier: Confidence | None,
    added: Confidence | None,
    old_classes: int,
    added_classes: int,
) -> Confidence | None:
    """The calibration of a head that has just taken in more images. Either part may be missing."""
    if added is None:
        return earlier.following(head, earlier.records) if earlier else None
    blend = added.after(earlier, old_classes, added_classes)
    return blend.following(head, earlier.records if earlier else None, added.records)


def _temperature(scores: Tensor, hits: Tensor) -> float:
    """A head's scores may have any scale, so the candidates go by the gaps between them."""
    scores = scores.double().cpu().sort(descending=True).values
    gaps = scores[:, 1:] - scores[:, :1]
    is_gap = gaps.isfinite() & (gaps < 0)
    if not is_gap.any():
        return 1.0
    candidates = -gaps[is_gap].median() * torch.logspace(-3, 1, 401, dtype=torch.float64)
    return calibration.best_temperature(
        gaps.numpy(), hits.cpu().numpy(), np.ones(len(hits)), candidates.numpy()
    )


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
