"""The health check. It needs the photos that have just been learnt, and no older one."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from cilkit.errors import listing
from cilkit.model.cosine.folds import HeldOut
from cilkit.model.cosine.head import Cosine
from cilkit.model.recent import Recent
from cilkit.model.statistics import Parts, Statistics

log = logging.getLogger(__name__)

# All on the scale of the head's similarities. docs/learn.md says how well each one tells.
_SUSPECT_GAP = 0.1
_LOOK_ALIKE = 0.8
_SAFE_MARGIN = 0.15
_FEWEST_PHOTOS = 5
_LARGE_CLUSTER = 1 / 3  # of its class
_MOST_SHOWN = 10
_CLASSES_AT_ONCE = 1024


@dataclass(frozen=True)
class SuspectLabel:
    path: str | int  # the row, for an image or a vector that has no file of its own
    label: str
    suggested: str
    gap: float  # by how much the suggested class scores higher


@dataclass(frozen=True)
class WeakClass:
    label: str
    images: int
    too_few: bool
    looks_like: str | None


@dataclass(frozen=True)
class EndangeredClass:
    label: str
    by: str
    margin: float  # by how much its mean still scores higher for itself


@dataclass(frozen=True)
class Health:
    """Each list has its worst entry first."""

    suspect_labels: list[SuspectLabel] = field(default_factory=list)
    weak_classes: list[WeakClass] = field(default_factory=list)
    endangered_classes: list[EndangeredClass] = field(default_factory=list)


def check_up(
    judge: Cosine,
    held_out: HeldOut | None,
    classes: Sequence[str],
    wanted: Collection[str],
    old: Collection[str],
) -> Health:
    """The weak ones are sought among the `wanted` classes, and the endangered among the `old`."""
    is_wanted = np.array([name in wanted for name in classes], bool)
    is_new = np.array([name not in old for name in classes], bool)
    threats = judge.threats(is_new, _SAFE_MARGIN) if is_new.any() else ()
    endangered = [
        EndangeredClass(classes[label], classes[by], round(margin, 3))
        for label, by, margin in threats
    ]
    return Health(
        suspect_labels=suspect_labels(held_out, classes) if held_out else [],
        weak_classes=weak_classes(judge, np.flatnonzero(is_wanted), classes),
        endangered_classes=sorted(endangered, key=lambda entry: entry.margin),
    )


def check_up_other_head(
    statistics: Statistics | None,
    photos: Recent,
    classes: Sequence[str],
    wanted: Collection[str],
    old: Collection[str],
) -> Health:
    """The same by a cosine head on another head's statistics, or else on the photos alone."""
    if statistics is None:
        empty = Statistics.empty(photos.features.shape[1], len(classes))
        statistics = empty.plus(Parts.of_samples(photos.features, photos.labels))
        # That head knows nothing of the old classes' earlier images, so it cannot judge them.
        wanted = set(wanted).difference(old)
        old = classes
    judge = Cosine(statistics)
    return check_up(judge, judge.held_out(photos, classes), classes, wanted, old)


def suspect_labels(held_out: HeldOut, classes: Sequence[str]) -> list[SuspectLabel]:
    """The photos that another class suits far better than their own."""
    gaps = held_out.top_scores[:, 0] - held_out.own_scores
    # Without a large cluster, its class is so poorly known that the whole cluster can look wrong.
    # So its photos must stand out from their fellows.
    usual_gaps = np.zeros_like(gaps)
    for cluster in np.unique(held_out.clusters[held_out.cluster_shares > _LARGE_CLUSTER]):
        members = held_out.clusters == cluster
        usual_gaps[members] = np.quantile(gaps[members], 0.5, method="lower")
    suspects = np.flatnonzero(gaps - usual_gaps > _SUSPECT_GAP)
    return [
        SuspectLabel(
            path=held_out.names[row],
            label=classes[held_out.labels[row]],
            suggested=classes[held_out.answers[row]],
            gap=round(float(gaps[row]), 3),
        )
        for row in suspects[np.argsort(-gaps[suspects], kind="stable")]
        if held_out.names[row] is not None
    ]


def weak_classes(judge: Cosine, wanted: np.ndarray, classes: Sequence[str]) -> list[WeakClass]:
    """Of the classes with the labels `wanted`, those that are thin or that look like another."""
    counts = judge.statistics.counts
    directions = judge.solution.directions * (counts > 0)[:, None]
    is_thin = judge.has_few_photos(_FEWEST_PHOTOS)
    weak = []
    for start in range(0, len(wanted), _CLASSES_AT_ONCE):
        labels = wanted[start : start + _CLASSES_AT_ONCE]
        likeness = directions[labels] @ directions.T
        likeness[np.arange(len(labels)), labels] = 0
        for label, row in zip(labels, likeness, strict=True):
            twin = classes[row.argmax()] if row.max() > _LOOK_ALIKE else None
            if twin is not None or is_thin[label]:
                weak.append(
                    WeakClass(classes[label], int(counts[label]), bool(is_thin[label]), twin)
                )
    return sorted(weak, key=lambda entry: (entry.looks_like is None, entry.images, entry.label))


def announce(health: Health) -> None:
    """Say what was found, and what to do about it."""
    if health.suspect_labels:
        _warn(
            "These photos may have the wrong label. If so, take them out with cilkit undo --data "
            "before you delete them, or undo the step, and learn them rightly:",
            [
                f"{entry.path}: in {entry.label!r}, but looks like {entry.suggested!r}"
                for entry in health.suspect_labels
            ],
        )
    if thin := [entry.label for entry in health.weak_classes if entry.too_few]:
        log.warning(
            "Fewer than %d photos, so expect mistakes until you add more: %s.",
            _FEWEST_PHOTOS,
            listing(thin),
        )
    pairs = [sorted((e.label, e.looks_like)) for e in health.weak_classes if e.looks_like]
    if pairs:
        _warn(
            "These classes look alike, and may be mixed up. Check that they are not one thing:",
            list(dict.fromkeys(f"{one!r} and {other!r}" for one, other in pairs)),
        )
    if health.endangered_classes:
        _warn(
            "These old classes may lose photos to a new one. Check them with eval --baseline:",
            [f"{entry.label!r}, to {entry.by!r}" for entry in health.endangered_classes],
        )
    if health == Health():
        log.info("Health check: no suspect label, weak class or endangered class.")


def _warn(heading: str, lines: list[str]) -> None:
    shown = lines[:_MOST_SHOWN]
    if len(lines) > len(shown):
        shown.append(f"and {len(lines) - len(shown)} more, which --json lists")
    log.warning("%s", "\n  ".join([heading, *shown]))
