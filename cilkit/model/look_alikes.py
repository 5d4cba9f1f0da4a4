"""Grouping photos of no known class, so that a person can name a whole group at once.

The features are whitened by what the model has learnt of how photos of one class differ, such as
light and background. Ward's method then joins the photos, as long as the groups stay tight.
"""

import math

import scipy
import torch
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.papers.heads.statistics import ClassStatistics

_RIDGE = 0.5  # as a multiple of the scatter's mean diagonal
_LOOSEST_JOIN = 1.25  # in Ward's distance, by which two unrelated photos are √2 apart
_USUAL_MOST_GROUPS = 30
_PHOTOS_FOR_ANOTHER_GROUP = 50
_MOST_GROUPS = 500
_MOST_CLUSTERED = 3000  # the work and the memory grow with their square
_ROWS_AT_ONCE = 2048


def group(statistics: ClassStatistics | None, features: Tensor) -> list[int]:
    """Each row's group. They count from 0, and the largest comes first."""
    if len(features) < 2:
        return [0] * len(features)
    features = features.cpu()
    view = _View(statistics, features)
    # At random, because every tenth file of a folder may well be of one camera.
    order = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))
    sampled = order[:_MOST_CLUSTERED]
    sample = view(features[sampled])
    groups = _ward(sample, _most_groups(len(features)))

    everyones = torch.empty(len(features), dtype=torch.long)
    everyones[sampled] = groups
    sums = sample.new_zeros(int(groups.max()) + 1, sample.shape[1]).index_add_(0, groups, sample)
    centres = normalize(sums)
    for rows in order[_MOST_CLUSTERED:].split(_ROWS_AT_ONCE):
        everyones[rows] = (view(features[rows]) @ centres.T).argmax(1)
    largest_first = everyones.bincount().argsort(descending=True, stable=True)
    return largest_first.argsort()[everyones].tolist()


def _most_groups(photos: int) -> int:
    wanted = math.ceil(photos / _PHOTOS_FOR_ANOTHER_GROUP)
    return min(max(wanted, _USUAL_MOST_GROUPS), _MOST_GROUPS)


class _View:
    """Features as directions, in a space where photos of one class lie close together."""

    def __init__(self, statistics: ClassStatistics | None, features: Tensor) -> None:
        self._centre = features.mean(0)
        self._factor: Tensor | None = None
        if statistics is None or not statistics.counts.any():
            return
        self._centre = statistics.means[statistics.counts > 0].mean(0).to(features)
        scatter = statistics.scatter.cpu().clone()
        spread = scatter.diagonal().mean()
        if statistics.freedom and spread > 0:
            scatter.diagonal().add_(_RIDGE * spread)
            self._factor = torch.linalg.cholesky(scatter / spread, upper=True).to(features)

    def __call__(self, features: Tensor) -> Tensor:
        centred = features - self._centre
        if self._factor is not None:
            centred = torch.linalg.solve_triangular(self._factor, centred, upper=True, left=False)
        return normalize(centred)


def _ward(directions: Tensor, most_groups: int) -> Tensor:
    # A matrix product is many times quicker than scipy's own distances.
    distances = scipy.spatial.distance.squareform(
        torch.cdist(directions, directions).numpy(), checks=False
    )
    tree = scipy.cluster.hierarchy.linkage(distances, "ward")
    count = min(1 + int((tree[:, 2] > _LOOSEST_JOIN).sum()), most_groups)
    return torch.from_numpy(scipy.cluster.hierarchy.fcluster(tree, count, "maxclust")).long() - 1
