"""Which photos are shots of one thing, so that each would give the others away in a test.

Two photos of a class are such twins if they depart from its mean in the same way, and that way is
their own: light, angle and whatever else varies in the other classes too is whitened away first.
Their correlation is then about 0 if they are unrelated, and 1 if they are copies.
"""

import math

import numpy as np

from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.solution import solve
from cilkit.model.recent import NO_CLIP, Recent
from cilkit.model.statistics import Parts, Statistics

# Where few photos have a twin, a likeness is mostly chance, and new photos will have it too. Where
# most have one, they were shot in sessions, and a looser likeness means the same session.
_SHARES_WITH_A_TWIN = (0.25, 0.6)
_LEAST_CORRELATIONS = (0.5, 0.2)  # within a burst, on average, at those two shares
_TWIN_CORRELATION = 0.35  # for that share, once the class's own trends are damped
_TREND_PHOTOS = 3  # a direction is a trend if it has the variance of more photos than this

_CHANCE_DEVIATIONS = 4  # narrow vectors correlate by chance, so they must beat that too
_MOST_COMPARED = 1000  # of one class. In a larger one, a twin left behind gives little away.
_ONE_BURST = 0.1  # of a learnt class's variance: photos that vary less are shots of one thing
LEAST_EIGENVALUE = 1e-5  # a smaller one is a rounding error


def find_bursts(
    photos: Recent, residuals: np.ndarray, counts: np.ndarray, group_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each photo, the row of one that stands for its burst, and for its group. A clip is both.

    `residuals` are the photos less their class's mean, whitened by a scatter that holds them.
    A group is looser, as the photos of one visit are: its correlation need only be `group_share`
    of a burst's, and more than chance.
    """
    bursts = np.arange(len(photos))
    in_clip = np.flatnonzero(photos.clips != NO_CLIP)
    clips = np.column_stack([photos.labels, photos.clips])[in_clip]
    bursts[in_clip] = in_clip[_first_of_each(clips)]

    compared, nearest = [], []
    for rows in _compared_together(photos):
        plain, damped = _correlations(residuals[rows], counts[photos.labels[rows[0]]])
        compared.append((rows, plain[np.triu_indices(len(rows), 1)]))
        nearest += damped.max(1).tolist()
    share = sum(each > _TWIN_CORRELATION for each in nearest) / max(len(nearest), 1)
    by_chance = math.tanh(_CHANCE_DEVIATIONS / math.sqrt(residuals.shape[1]))
    least = max(float(np.interp(share, _SHARES_WITH_A_TWIN, _LEAST_CORRELATIONS)), by_chance)
    loosest = max(group_share * least, by_chance)

    groups = bursts.copy()
    for rows, correlations in compared:
        if correlations.max() >= loosest:
            from scipy.cluster.hierarchy import fcluster, linkage  # it takes a while to load

            tree = linkage(np.maximum(1 - correlations, 0), "average")
            bursts[rows] = rows[_first_of_each(fcluster(tree, 1 - least, "distance"))]
            groups[rows] = rows[_first_of_each(fcluster(tree, 1 - loosest, "distance"))]
    return bursts, groups


def bursts_among(
    features: np.ndarray,
    labels: np.ndarray,
    ids: np.ndarray,
    learnt: Statistics | None = None,
    group_share: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """`find_bursts` for photos that no model holds. `learnt` says how much a class varies."""
    _, labels = np.unique(labels, return_inverse=True)
    width = features.shape[1]
    statistics = Statistics.empty(width).plus(Parts.of_samples(features, labels))
    residuals = (features - statistics.means[labels]).astype(np.float32)
    whitened = residuals @ solve(statistics, {}, {}, width, Constants()).fine_whitening
    photos = Recent.of(ids.tolist(), features, [None] * len(ids)).labelled(labels)
    bursts, groups = find_bursts(photos, whitened, statistics.counts, group_share)
    if learnt is None:
        return bursts, groups
    variances = np.bincount(labels, np.square(residuals).sum(1)) / (statistics.counts - 1).clip(1)
    is_one_burst = variances < _ONE_BURST * learnt.variances()[0]
    return np.where(is_one_burst[labels], _first_of_each(labels), bursts), groups


def _compared_together(photos: Recent) -> list[np.ndarray]:
    """The rows of each class's photos that are in no clip, whatever order they came in."""
    loose = np.flatnonzero(photos.clips == NO_CLIP)
    loose = loose[np.lexsort([photos.ids[loose], photos.labels[loose]])]
    return [
        rows
        for members in np.split(loose, np.flatnonzero(np.diff(photos.labels[loose])) + 1)
        if len(members) > 1
        for rows in np.array_split(members, math.ceil(len(members) / _MOST_COMPARED))
    ]


def _correlations(residuals: np.ndarray, class_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Between these photos of a class, plain and with its trends damped. The diagonals are 0."""
    shares, axes = np.linalg.eigh((residuals @ residuals.T).astype(float))
    # By Woodbury's identity: their variances under a whitening that has not seen these photos.
    variances = np.maximum(shares, LEAST_EIGENVALUE) / np.maximum(1 - shares, LEAST_EIGENVALUE)

    def correlations(variances: np.ndarray) -> np.ndarray:
        # Subtracting their mean made a few photos look opposed, so its variance is added back.
        products = (axes * variances) @ axes.T + variances.mean() / (class_size - 1)
        lengths = np.sqrt(products.diagonal())
        return products / lengths / lengths[:, None] - np.eye(len(products))

    damping = 1 + variances / (_TREND_PHOTOS * variances.mean())
    return correlations(variances), correlations(variances / damping)


def _first_of_each(keys: np.ndarray) -> np.ndarray:
    """For each key, where it first occurs."""
    _, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return firsts[inverse.ravel()]
