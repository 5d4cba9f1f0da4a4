"""Grouping photos of no known class, so that a person can name a whole group at once.

The features are whitened by what the model has learnt of how photos of one class differ, such as
light and background. Ward's method then joins the photos, as long as the groups stay tight.
"""

import math

import numpy as np

from cilkit.model.cosine.solution import whitening_of
from cilkit.model.statistics import Statistics, unit

_RIDGE = 0.5  # as a multiple of the scatter's mean diagonal
_LOOSEST_JOIN = 1.25  # in Ward's distance, by which two unrelated photos are √2 apart
_USUAL_MOST_GROUPS = 30
_PHOTOS_FOR_ANOTHER_GROUP = 50
_MOST_GROUPS = 500
_MOST_CLUSTERED = 3000  # the work and the memory grow with their square
_ROWS_AT_ONCE = 2048


def group(
    statistics: Statistics | None, features: np.ndarray, distance: float | None = None
) -> list[int]:
    """Each row's group. They count from 0, and the largest comes first."""
    if len(features) < 2:
        return [0] * len(features)
    view = _View(statistics, features)
    # At random, because every tenth file of a folder may well be of one camera.
    order = np.random.default_rng(0).permutation(len(features))
    sampled = order[:_MOST_CLUSTERED]
    sample = view(features[sampled])
    most_groups = _most_groups(len(features)) if distance is None else len(sample)
    groups = _ward(sample, _LOOSEST_JOIN if distance is None else distance, most_groups)

    everyones = np.empty(len(features), np.int64)
    everyones[sampled] = groups
    sums = np.zeros((groups.max() + 1, sample.shape[1]), sample.dtype)
    np.add.at(sums, groups, sample)
    centres = unit(sums)
    for start in range(_MOST_CLUSTERED, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        everyones[rows] = (view(features[rows]) @ centres.T).argmax(1)
    largest_first = np.argsort(-np.bincount(everyones), kind="stable")
    return largest_first.argsort()[everyones].tolist()


def _most_groups(photos: int) -> int:
    wanted = math.ceil(photos / _PHOTOS_FOR_ANOTHER_GROUP)
    return min(max(wanted, _USUAL_MOST_GROUPS), _MOST_GROUPS)


class _View:
    """Features as directions, in a space where photos of one class lie close together."""

    def __init__(self, statistics: Statistics | None, features: np.ndarray) -> None:
        self._centre = features.mean(0)
        self._whitening: np.ndarray | None = None
        if statistics is None or not statistics.counts.any():
            return
        self._centre = statistics.means[statistics.counts > 0].mean(0).astype(np.float32)
        scatter = statistics.scatter.astype(np.float32)
        if statistics.freedom and scatter.trace() > 0:
            self._whitening = whitening_of(scatter, _RIDGE, floor=0)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        centred = features - self._centre
        return unit(centred if self._whitening is None else centred @ self._whitening)


def _ward(directions: np.ndarray, distance: float, most_groups: int) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    # A matrix product is many times quicker than scipy's own distances.
    distances = np.sqrt(np.maximum(2 - 2 * directions @ directions.T, 0))
    tree = linkage(squareform(distances, checks=False), "ward")
    count = min(1 + int((tree[:, 2] > distance).sum()), most_groups)
    return fcluster(tree, count, "maxclust") - 1
