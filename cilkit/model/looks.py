"""Finding a new look, such as another camera's, that later steps gave to only some classes.

The head would take it for a sign of those classes. It shows in the history: from a class's earlier
photos to its later ones, the mean moves in the same way in several classes. One class alone may
just have gained a variety.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.look_corrections import LookCorrections
from cilkit.model.cosine.solution import whitening_of
from cilkit.model.history.groups import Group
from cilkit.model.history.history import History
from cilkit.model.statistics import Statistics, off_span, unit
from cilkit.storage.steps import Step

_FEWEST_PHOTOS = 3  # of a class, on each side
_FEWEST_FREEDOM = 8  # to know how photos vary within a batch
_LEAST_DEVIATIONS = 2  # by which each of two classes has moved in the other's direction
_DEVIATIONS_APART = 4  # a new look's photos and the earlier ones then overlap by only 2%
_LEAST_COSINE = 0.45  # between their whitened shifts
_CHANCE_DEVIATIONS = 4  # narrow vectors are alike by chance, so they must beat that too
_RIDGE = 0.3
_MOST_COMPARED = 64
_MOST_LOOKS = 16
_FEATURES_A_CORRECTION = 16  # more corrections would add more noise than they take away
# A look also washes out what tells a class from the others, so its shift leads away from the class.
# A photo of another class that was only moved back along it would come to resemble that class.
_WASHED_OUT = 0.8


@dataclass(frozen=True, eq=False)
class Look:
    labels: list[int]  # of the classes that were seen both ways
    corrections: LookCorrections
    is_in_last_step: bool


@dataclass(frozen=True, eq=False)
class _Batches:
    """A row for each batch of a class's photos after its first."""

    labels: np.ndarray
    places: np.ndarray  # of its step among the steps
    counts: np.ndarray
    shares: np.ndarray  # of its class's photos until then
    shifts: np.ndarray  # its mean less that of the class's earlier photos

    @property
    def weights(self) -> np.ndarray:
        """By Chan et al., the scatter holds each shift's outer product so many times."""
        return self.counts * (1 - self.shares)


def find_looks(
    history: History, steps: Sequence[Step], statistics: Statistics, known: np.ndarray
) -> list[Look]:
    """Those beyond the `known` shifts. Only the history counts, so undoing leaves no trace."""
    batches = _later_batches(history, steps, statistics)
    far = _moved_far_together(batches, statistics)
    if not len(far):
        return []
    within = statistics.scatter - batches.shifts.T * batches.weights @ batches.shifts
    floor = 1e-3 * statistics.scatter.diagonal().mean()
    whitening = whitening_of(within.astype(np.float32), _RIDGE, floor)
    shifts = off_span(batches.shifts.astype(np.float32) @ whitening, known @ whitening)
    least = max(_LEAST_COSINE, math.tanh(_CHANCE_DEVIATIONS / math.sqrt(statistics.width)))
    are_apart = batches.labels[far, None] != batches.labels[far]

    looks = []
    for _ in range(_MOST_LOOKS):
        cosines = unit(shifts[far]) @ unit(shifts[far]).T * are_apart
        if cosines.max() < least:
            break
        pair = far[list(np.unravel_index(cosines.argmax(), cosines.shape))]
        along = shifts @ unit(unit(shifts[pair]).sum(0))
        has_it = (along >= along[pair].min() / 2) & (
            along >= least * np.linalg.norm(shifts, axis=1)
        )
        is_uneven = _is_uneven(along, batches, len(statistics.counts))
        if is_uneven and _stands_apart(has_it, batches, statistics):
            looks.append(_look_of(has_it, batches, steps, statistics))
        shifts = off_span(shifts, shifts[has_it].mean(0)[None]) * ~has_it[:, None]
    return [look for look in looks if look]


def _later_batches(history: History, steps: Sequence[Step], statistics: Statistics) -> _Batches:
    """From the totals backwards, so that a class's first batch is never read."""
    place_of = {step.record.id: place for place, step in enumerate(steps)}
    by_class: dict[str, dict[int, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for group in history.groups:
        by_class[group.label][place_of.get(group.holder.step, -1)].append(group)
    rows = []
    for label, name in enumerate(name for step in steps for name in step.classes):
        count = statistics.counts[label]
        total = count * statistics.means[label]
        for place, groups in reversed(_small_steps_joined(by_class[name])[1:]):
            size = sum(group.weight for group in groups)
            own = sum(group.weight * group.vectors.first_row.astype(float) for group in groups)
            count, total = count - size, total - own
            if size >= _FEWEST_PHOTOS and not any(group.is_guessed for group in groups):
                rows.append((label, place, size, size / (size + count), own / size - total / count))
    return _Batches(*(np.array([row[column] for row in rows]) for column in range(5)))


def _small_steps_joined(by_place: dict[int, list[Group]]) -> list[tuple[int, list[Group]]]:
    """A class's batches, each with its last step's place. A lesson may be of one photo."""
    batches: list[tuple[int, list[Group]]] = []
    for place, groups in sorted(by_place.items()):
        is_short = batches and sum(group.weight for group in batches[-1][1]) < _FEWEST_PHOTOS
        earlier = batches.pop()[1] if is_short else []
        batches.append((place, earlier + groups))
    return batches


def _moved_far_together(batches: _Batches, statistics: Statistics) -> np.ndarray:
    """The rows worth whitening for. Deviations are those of the photos within a batch."""
    freedom = statistics.freedom - len(batches.labels)
    if len(set(batches.labels)) < 2 or freedom < _FEWEST_FREEDOM:
        return np.zeros(0, np.int64)
    rows = np.argsort(-batches.weights * np.square(batches.shifts).sum(1))[:_MOST_COMPARED]
    directions = unit(batches.shifts[rows])
    along = batches.shifts @ directions.T
    in_all = (directions @ statistics.scatter * directions).sum(1)
    within = np.maximum(in_all - batches.weights @ np.square(along), 1e-6 * in_all)
    is_far = along[rows] > _LEAST_DEVIATIONS * np.sqrt(within / freedom)
    are_apart = batches.labels[rows, None] != batches.labels[rows]
    return rows[(is_far & is_far.T & are_apart).any(1)]


def _is_uneven(along: np.ndarray, batches: _Batches, classes: int) -> bool:
    """Whether it has moved some class's mean less than half as far as another's."""
    moved = np.bincount(batches.labels, batches.shares * along, classes)
    return bool(moved.min() < moved.max() / 2)


def _stands_apart(rows: np.ndarray, batches: _Batches, statistics: Statistics) -> bool:
    """Whether these batches lie outside all other variation, that between batches included.

    The page sorts photos into batches of look-alikes. Those differ too, and are no new look.
    """
    weights, shifts = batches.weights[rows], batches.shifts[rows]
    direction = unit(np.average(shifts, 0, weights)[None])[0]
    along = shifts @ direction
    rest = direction @ statistics.scatter @ direction - weights @ np.square(along)
    deviation = math.sqrt(max(rest, 0) / (statistics.freedom - len(along)))
    return bool(np.average(along, weights=weights) > _DEVIATIONS_APART * deviation)


def _look_of(
    rows: np.ndarray, batches: _Batches, steps: Sequence[Step], statistics: Statistics
) -> Look | None:
    """None if those batches are photos of an older class, which were filed wrongly."""
    labels, weights, shifts = batches.labels[rows], batches.weights[rows], batches.shifts[rows]
    without = statistics.means.copy()
    np.subtract.at(without, labels, batches.shares[rows, None] * shifts)
    shift, start = np.average(shifts, 0, weights), np.average(without[labels], 0, weights)
    older = sum(len(step.classes) for step in steps[: batches.places[rows].min()])
    if (np.linalg.norm(without[:older] - start - shift, axis=1) < np.linalg.norm(shift) / 2).any():
        return None
    totals = np.bincount(labels, weights)
    most = max(2, statistics.width // _FEATURES_A_CORRECTION)
    chosen = np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))]
    own_shifts = ((labels == chosen[:, None]) * weights / totals[chosen, None]) @ shifts
    taken = own_shifts + _WASHED_OUT * (without[chosen] - without[statistics.counts > 0].mean(0))
    corrections = LookCorrections(
        chosen, own_shifts.astype(np.float32), taken.astype(np.float32), np.zeros(len(chosen), bool)
    )
    is_in_last_step = bool(batches.places[rows].max() == len(steps) - 1)
    return Look(np.unique(labels).tolist(), corrections, is_in_last_step)
