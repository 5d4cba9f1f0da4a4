"""Average precision at an overlap of a half, as in Pascal VOC from 2010 (Everingham et al.)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cilkit.data.boxes import Corners, Marked, Scene
from cilkit.model.regions.found import Found

LEAST_OVERLAP = 0.5
FALSE, IGNORED = -1, -2  # in the place of the number of the object that a guess has found


@dataclass(frozen=True)
class Precisions:
    map50: float  # the mean of `by_class`
    any_ap50: float  # as if all objects were of one class
    by_class: dict[str, float]  # for each class of which the scenes have an object


def overlaps(
    some: Sequence[Corners] | np.ndarray, others: Sequence[Corners] | np.ndarray
) -> np.ndarray:
    """Intersection over union, with a row for each of `some`."""
    a, b = _as_rows(some), _as_rows(others)
    shared = _intersections(a, b)
    return shared / np.maximum(_areas(a)[:, None] + _areas(b) - shared, np.finfo(float).tiny)


def matches(
    found: Sequence[Found], objects: Sequence[Marked], ignored: Sequence[Marked]
) -> list[int]:
    """For each guess, whatever its label, the number of its object, or FALSE or IGNORED.

    The surest guess goes first. Each tries only the box that it overlaps most, so a second guess
    at one object is false. One that finds nothing and lies mostly in a crowd is ignored.
    """
    boxes = _as_rows([guess.box for guess in found])
    single = [*objects, *(marked for marked in ignored if not marked.is_crowd)]
    overlap = overlaps(boxes, [marked.box for marked in single])
    crowds = _as_rows([marked.box for marked in ignored if marked.is_crowd])
    in_crowd = (_intersections(boxes, crowds) >= LEAST_OVERLAP * _areas(boxes)[:, None]).any(1)
    matched = [IGNORED if inside else FALSE for inside in in_crowd]
    taken = set()
    for guess in sorted(range(len(found)), key=lambda guess: -found[guess].confidence):
        if overlap[guess].max(initial=0) < LEAST_OVERLAP:
            continue
        nearest = int(overlap[guess].argmax())
        if nearest >= len(objects):
            matched[guess] = IGNORED
        elif nearest not in taken:
            taken.add(nearest)
            matched[guess] = nearest
    return matched


def average_precision(
    scenes: Sequence[Scene], found: Sequence[Sequence[Found]], label: str | None = None
) -> float:
    """The area under the curve of precision over recall, for one class or ignoring the classes."""

    def own(boxes: Iterable[Marked]) -> list[Marked]:
        return [marked for marked in boxes if label in (None, marked.label)]

    confidences, hits, wanted = [], [], 0
    for scene, all_guesses in zip(scenes, found, strict=True):
        guesses = [guess for guess in all_guesses if label in (None, guess.label)]
        objects = own(scene.objects)
        wanted += len(objects)
        for guess, match in zip(
            guesses, matches(guesses, objects, own(scene.ignored)), strict=True
        ):
            if match != IGNORED:
                confidences.append(guess.confidence)
                hits.append(match != FALSE)
    if not any(hits):
        return 0.0
    ranked = np.array(hits)[np.argsort(-np.array(confidences), kind="stable")]
    precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here_on[ranked].sum() / wanted)


def precisions(scenes: Sequence[Scene], found: Sequence[Sequence[Found]]) -> Precisions:
    """`found` has each scene's guesses, the unsure ones too. The scenes must hold an object."""
    labels = sorted({label for scene in scenes for label in scene.labels})
    by_class = {label: average_precision(scenes, found, label) for label in labels}
    return Precisions(fmean(by_class.values()), average_precision(scenes, found), by_class)


def _as_rows(boxes: Sequence[Corners] | np.ndarray) -> np.ndarray:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)


def _intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return sides.clip(0).prod(2)
