"""Every metric, defined once. Accuracies are fractions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any

import numpy as np

from cilkit.model.predictions import softmax

_MOST_LISTED = 10


@dataclass(frozen=True)
class Answers:
    """One entry for each image."""

    labels: np.ndarray
    predicted: np.ndarray
    predicted_given_step: (
        np.ndarray
    )  # when only the classes of the label's own step may be answered
    in_top5: np.ndarray
    confidences: np.ndarray

    @classmethod
    def joined(cls, batches: Sequence["Answers"]) -> "Answers":
        columns = {
            field.name: np.concatenate([getattr(batch, field.name) for batch in batches])
            for field in fields(cls)
        }
        return cls(**columns)

    @property
    def hits(self) -> np.ndarray:
        return self.predicted == self.labels


@dataclass(frozen=True)
class _ClassResult:
    label: str
    top1: float
    count: int


class Tally:
    """Collects predictions batch by batch, for a model whose steps have these sizes."""

    def __init__(self, step_sizes: Sequence[int]) -> None:
        self.steps = len(step_sizes)
        self.step_of = np.repeat(np.arange(self.steps), step_sizes)
        self._batches: list[Answers] = []

    def add(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Take a batch: calibrated logits with a row an image, and the true classes."""
        predicted = scores.argmax(1)
        predicted_given_step = predicted
        if self.steps > 1:
            other_steps = self.step_of[labels, None] != self.step_of
            predicted_given_step = np.where(other_steps, -np.inf, scores).argmax(1)
        top5 = np.argpartition(scores, -min(5, scores.shape[1]))[:, -5:]
        answers = Answers(
            labels=labels,
            predicted=predicted,
            predicted_given_step=predicted_given_step,
            in_top5=(top5 == labels[:, None]).any(1),
            confidences=softmax(scores).max(1),
        )
        self._batches.append(answers)

    def answers(self) -> Answers:
        """Every image's answer so far, in order."""
        return Answers.joined(self._batches)

    def hits(self) -> np.ndarray:
        """For each image, whether the answer was right."""
        return self.answers().hits

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """The figures of `eval --json`. One that no image speaks for is None."""
        answers = self.answers()
        hits = answers.hits
        step = self.step_of[answers.labels]
        is_new = step == self.steps - 1
        updated = self.steps > 1
        return {
            "top1": share(hits),
            "top5": share(answers.in_top5),
            "old_top1": share(hits[~is_new]) if updated else None,
            "new_top1": share(hits[is_new]) if updated else None,
            "task_top1": share(answers.predicted_given_step == answers.labels),
            "step_top1": [share(hits[step == index]) for index in range(self.steps)],
            "ece": calibration_error(answers.confidences, hits),
            "count": len(hits),
            "per_class": {result.label: result.top1 for result in self._by_class(classes)},
        }

    def weak_spots(self, classes: Sequence[str]) -> dict[str, Any]:
        """The worst classes and the commonest confusions, ten of each at most."""
        failing = [result for result in self._by_class(classes) if result.top1 < 1]
        failing.sort(key=lambda result: (result.top1, -result.count))
        confusions: list[dict[str, Any]] = [
            {"label": classes[truth], "predicted": classes[answer], "count": count}
            for truth, answer, count in self.confusion()
            if truth != answer
        ]
        confusions.sort(key=lambda pair: -pair["count"])
        return {
            "worst_classes": [asdict(result) for result in failing[:_MOST_LISTED]],
            "confusions": confusions[:_MOST_LISTED],
        }

    def confusion(self) -> list[list[int]]:
        """Rows of true class, predicted class and count, for the pairs that occur."""
        answers = self.answers()
        return confusion(answers.labels, answers.predicted)

    def _by_class(self, classes: Sequence[str]) -> list[_ClassResult]:
        """The classes that have images, in the model's order."""
        answers = self.answers()
        counts = np.bincount(answers.labels).tolist()
        right = _count_by_class(answers.labels, answers.hits)
        return [
            _ClassResult(classes[row], right[row] / count, count)
            for row, count in enumerate(counts)
            if count
        ]


def _count_by_class(labels: np.ndarray, flags: np.ndarray) -> list[int]:
    return np.bincount(labels, flags).astype(int).tolist()


def share(flags: np.ndarray) -> float | None:
    return int(flags.sum()) / len(flags) if len(flags) else None


def confusion(labels: np.ndarray, predicted: np.ndarray) -> list[list[int]]:
    """Rows of true class, predicted class and count, for the pairs that occur."""
    pairs, counts = np.unique(np.stack([labels, predicted], 1), axis=0, return_counts=True)
    return np.column_stack([pairs, counts]).tolist()


def calibration_error(confidences: np.ndarray, hits: np.ndarray, bins: int = 15) -> float:
    """ECE: the gap between confidence and accuracy in equal bins, weighted by their images."""
    bin_of = (confidences * bins).astype(int).clip(0, bins - 1)
    excess_by_bin = np.bincount(bin_of, confidences.astype(float) - hits)
    return float(np.abs(excess_by_bin).sum()) / len(hits)


def changes(
    classes: Sequence[str],
    labels: np.ndarray,
    known: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> dict[str, Any]:
    """What an update gained and broke, in all and by class.

    For each image, `known` says whether the old model had its class, and `before` and `after`
    whether the old and the new model got it right.
    """
    gained = after & ~before
    broken = before & ~after
    known_in = _count_by_class(labels, known)
    before_in = _count_by_class(labels, before)
    after_in = _count_by_class(labels, after)
    gained_in = _count_by_class(labels, gained)
    broken_in = _count_by_class(labels, broken)
    per_class = {
        classes[row]: {
            "before": before_in[row] / count if known_in[row] else None,
            "after": after_in[row] / count,
            "gained": gained_in[row],
            "broken": broken_in[row],
        }
        for row, count in enumerate(np.bincount(labels).tolist())
        if count
    }
    return {
        "count": int(known.sum()),
        "top1_before": share(before[known]),
        "top1_after": share(after[known]),
        "gained": int(gained.sum()),
        "broken": int(broken.sum()),
        "per_class": per_class,
    }


def average_accuracy(accuracies: Sequence[float]) -> float:
    """Average incremental accuracy: the mean over all steps, the first included."""
    return fmean(accuracies)


def forgetting(by_step: Sequence[Sequence[float | None]]) -> float | None:
    """For each earlier step's classes, their best past accuracy less their final one; averaged.

    `by_step[t][j]` is the accuracy after step t on the classes that step j added.
    """
    *past, final = by_step
    drops = []
    for group, last in enumerate(final):
        recorded = [row[group] for row in past if group < len(row)]
        before = [accuracy for accuracy in recorded if accuracy is not None]
        if before and last is not None:
            drops.append(max(before) - last)
    return fmean(drops) if drops else None


def omega_all(accuracies: Sequence[float], offline: Sequence[float]) -> float | None:
    """Hayes and Kanan's Ω_all: the mean over all points of accuracy over offline accuracy."""
    if not all(offline) or len(offline) != len(accuracies):
        return None
    return fmean(ours / bound for ours, bound in zip(accuracies, offline, strict=True))
