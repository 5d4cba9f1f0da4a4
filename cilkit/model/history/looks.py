"""Finding a new look, such as another camera's, that later steps gave to only some classes.

The head would take it for a sign of those classes. It shows in the history: from a class's earlier
photos to its later ones, the mean moves in the same way in several classes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.history.groups import SEALED, Group
from cilkit.model.history.history import History
from cilkit.model.statistics import Statistics, off_span, unit
from cilkit.storage.steps import Step

_FEWEST_PHOTOS = 3  # of a class, on each side
_FEWEST_FREEDOM = 8  # to know how its photos vary anyway
_LEAST_DEVIATIONS = 4  # so far apart, the photos of two looks hardly overlap
_MOST_COMPARED = 64
_MOST_LOOKS = 16


@dataclass(frozen=True, eq=False)
class Look:
    shift: np.ndarray  # what it adds to a photo's features
    labels: list[int]  # the classes that were seen both ways
    is_in_last_step: bool


@dataclass(frozen=True, eq=False)
class _Changes:
    """A row for each batch of a class's photos after its first."""

    labels: np.ndarray
    counts: np.ndarray
    counts_before: np.ndarray
    shifts: np.ndarray  # the batch's mean less that of the class's earlier photos
    is_in_last_step: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """By Chan et al., the scatter holds each shift's outer product so many times."""
        return self.counts * self.counts_before / (self.counts + self.counts_before)


def find_looks(
    history: History, steps: Sequence[Step], statistics: Statistics, known: np.ndarray
) -> list[Look]:
    """Those beyond the `known` shifts. Only the history counts, so undoing leaves no trace."""
    changes = _changes(history, steps, statistics)
    if len(set(changes.labels)) < 2 or statistics.freedom - len(changes.labels) < _FEWEST_FREEDOM:
        return []
    looks = []
    shifts = off_span(changes.shifts, known)
    for _ in range(min(_MOST_LOOKS, statistics.width // 4)):
        pair = _most_alike(shifts, changes, statistics)
        if pair is None:
            break
        along = shifts @ unit(shifts[pair].sum(0))
        rows = along >= along[pair].min() / 2
        shift = np.average(shifts[rows], 0, changes.weights[rows])
        if _is_uneven(shifts @ unit(shift), changes, statistics.counts):
            labels = np.unique(changes.labels[rows]).tolist()
            looks.append(Look(shift, labels, bool(changes.is_in_last_step[rows].any())))
        shifts = off_span(shifts, shift[None]) * ~rows[:, None]
    return looks


def _changes(history: History, steps: Sequence[Step], statistics: Statistics) -> _Changes:
    """From the totals backwards, so that a class's first batch is never read."""
    place = {SEALED: -1} | {step.record.id: at for at, step in enumerate(steps)}
    by_class: dict[str, dict[int, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for group in history.groups:
        by_class[group.label][place.get(group.holder.step, -1)].append(group)
    rows = []
    for label, name in enumerate(name for step in steps for name in step.classes):
        count = statistics.counts[label]
        total = count * statistics.means[label]
        for last_place, groups in _batches(by_class[name])[:0:-1]:
            size = sum(group.count for group in groups)
            own = sum(group.count * group.vectors.first_row.astype(float) for group in groups)
            count, total = count - size, total - own
            if size >= _FEWEST_PHOTOS:
                shift = own / size - total / count
                rows.append((label, size, count, shift, last_place == len(steps) - 1))
    return _Changes(*(np.array([row[column] for row in rows]) for column in range(5)))


def _batches(by_step: dict[int, list[Group]]) -> list[tuple[int, list[Group]]]:
    """A class's groups by step, each with its step's place. Small steps, as lessons are, join."""
    batches: list[tuple[int, list[Group]]] = []
    for place, groups in sorted(by_step.items()):
        if batches and sum(group.count for group in batches[-1][1]) < _FEWEST_PHOTOS:
            groups = batches.pop()[1] + groups
        batches.append((place, groups))
    return batches


def _most_alike(shifts: np.ndarray, changes: _Changes, statistics: Statistics) -> np.ndarray | None:
    """The two shifts of different classes that go furthest each other's way, if far enough.

    That is in standard deviations within a batch. One class alone may just have a new variety.
    """
    rows = np.argsort(-changes.weights * np.square(shifts).sum(1))[:_MOST_COMPARED]
    directions = unit(shifts[rows])
    in_all = (directions @ statistics.scatter * directions).sum(1)
    within = in_all - changes.weights @ np.square(changes.shifts @ directions.T)
    variances = np.maximum(within, 1e-6 * in_all + 1e-30) / (statistics.freedom - len(shifts))
    deviations = shifts[rows] @ directions.T / np.sqrt(variances)
    labels = changes.labels[rows]
    mutual = np.minimum(deviations, deviations.T) * (labels[:, None] != labels)
    if mutual.max() < _LEAST_DEVIATIONS:
        return None
    return rows[list(np.unravel_index(mutual.argmax(), mutual.shape))]


def _is_uneven(along: np.ndarray, changes: _Changes, counts: np.ndarray) -> bool:
    """Whether it has moved some class's mean less than half as far as another's."""
    shares = changes.counts / (changes.counts + changes.counts_before)
    moved = np.bincount(changes.labels, shares * along, len(counts))
    return bool(moved.min() < moved.max() / 2)
