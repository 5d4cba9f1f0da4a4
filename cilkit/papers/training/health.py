"""The health check of `cilkit learn`. It needs the step's own photos, and no older one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from cilkit.errors import listing
from cilkit.networks.imported.head import Imported
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.training.cluster_folds import HeldOut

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


def suspect_labels(
    held_out: HeldOut, paths: Sequence[str | int], classes: list[str]
) -> list[SuspectLabel]:
    """The photos that another class suits far better than their own. `paths` names every image."""
    gaps = held_out.top_scores[:, 0] - held_out.own_scores
    # Without a large cluster, its class is so poorly known that the whole cluster can look wrong.
    # So its photos must stand out from their fellows.
    usual_gaps = torch.zeros_like(gaps)
    for cluster in held_out.clusters[held_out.cluster_shares > _LARGE_CLUSTER].unique():
        members = held_out.clusters == cluster
        usual_gaps[members] = gaps[members].median()
    is_suspect = gaps - usual_gaps > _SUSPECT_GAP
    worst_first = gaps.argsort(descending=True, stable=True)
    return [
        SuspectLabel(
            path=paths[int(held_out.positions[row])],
            label=classes[held_out.labels[row]],
            suggested=classes[held_out.answers[row]],
            gap=round(float(gaps[row]), 3),
        )
        for row in worst_first[is_suspect[worst_first]].tolist()
    ]


def weak_classes(head: Cosine, taught: Tensor, classes: list[str]) -> list[WeakClass]:
    """Of the classes with the labels `taught`, those that are thin or that look like another."""
    counts = head.statistics.counts
    directions = head.solution(torch.float32).directions * (counts > 0)[:, None]
    is_thin = counts < _FEWEST_PHOTOS
    if isinstance(head, Imported):  # its own classes were trained on photos that it never saw
        is_thin &= ~head.is_imported
    weak = []
    for labels in taught.split(_CLASSES_AT_ONCE):
        likeness = directions[labels] @ directions.T
        likeness[torch.arange(len(labels)), labels] = 0
        closest = likeness.max(1)
        for row, label in enumerate(labels.tolist()):
            images = int(counts[label])
            twin = classes[closest.indices[row]] if closest.values[row] > _LOOK_ALIKE else None
            if twin is not None or is_thin[label]:
                weak.append(WeakClass(classes[label], images, bool(is_thin[label]), twin))
    return sorted(weak, key=lambda entry: (entry.looks_like is None, entry.images))


def endangered_classes(head: Cosine, old_count: int, classes: list[str]) -> list[EndangeredClass]:
    """The first `old_count` classes whose typical photo a later class comes close to taking."""
    if old_count == len(classes):
        return []
    statistics = head.statistics
    endangered = []
    for labels in statistics.counts[:old_count].nonzero()[:, 0].split(_CLASSES_AT_ONCE):
        scores = head.similarities(statistics.means[labels].float())
        threat = scores[:, old_count:].max(1)
        margins = scores.gather(1, labels[:, None])[:, 0] - threat.values
        for row in (margins < _SAFE_MARGIN).nonzero()[:, 0].tolist():
            by = classes[old_count + int(threat.indices[row])]
            margin = round(float(margins[row]), 3)
            endangered.append(EndangeredClass(classes[labels[row]], by, margin))
    if isinstance(head, Imported):
        endangered += _endangered_unseen(head, old_count, classes)
    return sorted(endangered, key=lambda entry: entry.margin)


def _endangered_unseen(head: Imported, old_count: int, classes: list[str]) -> list[EndangeredClass]:
    """Imported classes with no photo, which the source would give a new class's typical photo.

    The margin is the probability that it leaves for all others.
    """
    logits = head.statistics.means[old_count:].float() @ head.weight.T + head.bias
    surest = logits.masked_fill(~head.is_imported, -torch.inf).softmax(1).max(0)
    is_kin = head.solved().kinship.to(logits) > 0.5
    return [
        EndangeredClass(
            classes[label],
            classes[old_count + int(surest.indices[label])],
            round(1 - float(surest.values[label]), 3),
        )
        for label in (head.is_unseen & is_kin & (surest.values > 0.5)).nonzero()[:, 0].tolist()
    ]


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
