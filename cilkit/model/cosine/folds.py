"""Scoring photos that the head has learnt as if they were unseen, although they come in bursts.

With random folds, a photo's near-duplicates stay behind and give it away. So each class's photos
are clustered, and a cluster is held out whole, by subtracting it from the head's statistics.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.probes import SCORES_KEPT
from cilkit.model.cosine.solution import Solution
from cilkit.model.recent import Recent
from cilkit.model.statistics import Parts, Statistics
from cilkit.progress import track

_FOLDS = 4
_MOST_CLUSTERED = 1000  # of one class, since the work grows with their square
_MOST_SCORES = 2**22  # at a time


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A row for each photo that could be held out, which leaves out a class's only one."""

    ids: np.ndarray
    names: np.ndarray
    labels: np.ndarray
    own_scores: np.ndarray  # for the photo's label
    top_scores: np.ndarray  # the highest first
    familiarity: np.ndarray
    answers: np.ndarray  # the class of the highest
    clusters: np.ndarray  # a number that it shares with the photos of its class held out with it
    cluster_shares: np.ndarray  # how much of its class was held out with it

    @property
    def hits(self) -> np.ndarray:
        return self.answers == self.labels


def score_held_out(
    statistics: Statistics,
    solve: Callable[[Statistics], Solution],
    photos: Recent,
    classes: Sequence[str],
) -> HeldOut:
    """Score each photo by the solution without its cluster. `statistics` must hold the photos."""
    counts = statistics.counts
    labels = photos.labels
    folds = assign_folds(photos, classes)
    own_scores = np.zeros(len(photos), np.float32)
    top_scores = np.zeros((len(photos), min(SCORES_KEPT, len(counts))), np.float32)
    familiarity = np.zeros(len(photos), np.float32)
    answers = np.full(len(photos), -1)

    with track("Checking the labels", len(photos)) as advance:
        for fold in np.unique(folds):
            in_fold = folds == fold
            left = counts - np.bincount(labels[in_fold], minlength=len(counts))
            held = np.flatnonzero(in_fold & (left[labels] > 0))  # no class may vanish
            if len(held):
                others = statistics.minus(Parts.of_samples(photos.features[held], labels[held]))
                solution = solve(others)
                for rows in np.array_split(held, math.ceil(len(held) * len(counts) / _MOST_SCORES)):
                    scores, familiarity[rows] = solution.similarities(photos.features[rows])
                    own_scores[rows] = scores[np.arange(len(rows)), labels[rows]]
                    answers[rows] = scores.argmax(1)
                    highest = np.partition(scores, -top_scores.shape[1])[:, -top_scores.shape[1] :]
                    top_scores[rows] = np.sort(highest)[:, ::-1]
            advance(int(in_fold.sum()))

    clusters = labels * _FOLDS + folds
    shares = np.bincount(clusters)[clusters] / counts[labels]
    columns = (photos.ids, photos.names, labels, own_scores, top_scores, familiarity, answers)
    return HeldOut(*(column[answers >= 0] for column in (*columns, clusters, shares)))


def assign_folds(photos: Recent, classes: Sequence[str]) -> np.ndarray:
    """Each photo's fold. Look-alikes of one class share one, and so do the frames of a clip.

    Neither the order of the photos nor that of the classes changes it.
    """
    folds = np.zeros(len(photos), np.int64)
    clips = photos.clips_if_any
    order = np.lexsort([photos.ids, photos.labels])
    labels, starts = np.unique(photos.labels[order], return_index=True)
    members_of = dict(zip(labels.tolist(), np.split(order, starts[1:]), strict=False))
    for turn, label in enumerate(sorted(members_of, key=classes.__getitem__)):
        members = members_of[label]
        rows = photos.features[members].astype(np.float64)
        if clips is None:
            clusters = _clusters(rows)
        else:
            _, clip_of, lengths = np.unique(clips[members], return_inverse=True, return_counts=True)
            sums = np.zeros((len(lengths), rows.shape[1]))
            np.add.at(sums, clip_of, rows)
            clusters = _clusters(sums / lengths[:, None])[clip_of]
        # Turned, so that the classes' largest clusters do not all share a fold.
        folds[members] = (clusters + turn) % _FOLDS
    return folds


def _clusters(rows: np.ndarray) -> np.ndarray:
    """Each row's cluster, by Ward's method."""
    if len(rows) <= _FOLDS:
        return np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    from scipy.cluster.hierarchy import fcluster, linkage  # it takes a while to load

    sample = rows[:: math.ceil(len(rows) / _MOST_CLUSTERED)]
    clusters = fcluster(linkage(sample, "ward"), _FOLDS, "maxclust")
    if len(sample) == len(rows):
        return clusters
    nearest = (rows @ sample.T - np.square(sample).sum(1) / 2).argmax(1)
    return clusters[nearest]
