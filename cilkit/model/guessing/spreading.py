"""From rough answers for a pool to better ones, since photos that look alike share a class.

The answers spread over a graph of nearest neighbours. Then a nearest-mean classifier is trained on
them, and its answers spread in their turn.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from cilkit.model.cosine.solution import whitening_of
from cilkit.model.predictions import softmax
from cilkit.model.statistics import Statistics, unit

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_AXES = 128
NEIGHBOURS = 8
_TWINS = 5  # the nearest so many show how photos of one thing differ
_TWIN_RIDGE = 0.3
_CLASS_RIDGE = 0.5
_ROUNDS = 8
_TEMPERATURE = 0.07
_PRIOR_WEIGHT = 0.5  # beside the trained classifier's opinion
_FIRST_REACH, _LATER_REACH = 0.9, 0.3  # the share of an answer that comes from the neighbours
NEAR_REACH = 0.8
_FIRST_EVENNESS, _LATER_EVENNESS = 0.9, 0.7  # 1 would give each class exactly its likely share
# A pool is lopsided if classes of over so many times the usual size have this share of it.
_LARGE_CLASS, _LOPSIDED_SHARE = 3, 0.5
_ROWS_AT_ONCE = 512
_TINY = 1e-6


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    centre: np.ndarray
    axes: np.ndarray  # the pool's main ones, as columns
    points: np.ndarray  # the photos, along those
    graph: "csr_array"  # each row has a photo's neighbours, with weights that add up to 1

    @classmethod
    def of(cls, features: np.ndarray) -> Self:
        from scipy.sparse import csr_array

        centre = features.mean(0)
        axes = main_axes(features - centre, _AXES)
        points = (features - centre) @ axes
        directions = unit(points)
        for _ in range(2):
            twins, _ = _nearest(directions, _TWINS)
            differences = (points[:, None] - points[twins]).reshape(-1, points.shape[1])
            directions = unit(points @ _whitening(differences, _TWIN_RIDGE))
        neighbours, cosines = _nearest(directions, NEIGHBOURS)
        count, each = neighbours.shape
        weights = np.maximum(cosines, 0) ** 3 + np.float32(_TINY)
        edges = (weights.ravel(), neighbours.ravel(), np.arange(count + 1) * each)
        graph = csr_array(edges, shape=(count, count))
        graph = graph.minimum(graph.T) + (graph + graph.T) / 2  # mutual neighbours count most
        return cls(centre, axes, points, csr_array(graph.multiply(1 / graph.sum(1).reshape(-1, 1))))

    def spread(self, values: np.ndarray, reach: float, hops: int = 12) -> np.ndarray:
        spread = values
        for _ in range(hops):
            spread = (1 - reach) * values + reach * (self.graph @ spread)
        return spread

    def agreement(self, labels: np.ndarray) -> float:
        """The share of the neighbours that have a photo's label."""
        edges = self.graph.tocoo()
        return float(edges.data @ (labels[edges.row] == labels[edges.col])) / len(labels)

    def even_weights(self, logits: np.ndarray) -> np.ndarray:
        """For each photo, so that a mean over a lopsided pool is not that of its large classes."""
        labels = self.spread(softmax(logits), NEAR_REACH).argmax(1)
        sizes = np.bincount(labels, minlength=logits.shape[1])
        is_large = dominating(sizes)
        usual = max(sizes[~is_large].mean(), 1)
        return np.where(is_large, usual / sizes.clip(1), 1)[labels].astype(np.float32)

    def guess(self, prior: np.ndarray, known: np.ndarray, learnt: Statistics | None) -> np.ndarray:
        """Probabilities, from the `prior` logits. `known` has each photo's real label, or −1.

        `learnt` are the statistics of other photos, if this backbone has any.
        """
        shares = _likely_shares(self.spread(softmax(prior), NEAR_REACH))

        answers = _with_known(_evened(prior, shares, _FIRST_EVENNESS), known)
        probabilities = _with_known(self.spread(answers, _FIRST_REACH), known)
        for _ in range(_ROUNDS):
            logits = self._cosines_to_classes(probabilities, learnt) / _TEMPERATURE
            answers = _with_known(
                _evened(logits + _PRIOR_WEIGHT * prior, shares, _LATER_EVENNESS), known
            )
            probabilities = _with_known(self.spread(answers, _LATER_REACH, hops=4), known)
        return probabilities

    def _cosines_to_classes(
        self, probabilities: np.ndarray, learnt: Statistics | None
    ) -> np.ndarray:
        """Of each photo to each class's mean without it, which would else confirm any guess."""
        shares = sharpened(probabilities)
        whitening = class_whitening(self.points, shares, _CLASS_RIDGE)
        directions = unit(self.points @ whitening)
        sums = shares.T @ directions
        if learnt is not None:
            own = unit((learnt.means - self.centre) @ self.axes @ whitening)
            sums += np.sqrt(learnt.counts)[:, None] * own
        products = directions @ sums.T
        squared_lengths = np.square(sums).sum(1) - 2 * shares * products + np.square(shares)
        return (products - shares) / np.sqrt(np.maximum(squared_lengths, 0) + 1e-3)


def _with_known(probabilities: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The same array, with certainty for each photo that has a real label."""
    rows = np.flatnonzero(known >= 0)
    probabilities[rows] = 0
    probabilities[rows, known[rows]] = 1
    return probabilities


def usual_size(labels: np.ndarray, classes: int) -> int:
    """Half of the classes have no more photos than this."""
    return int(_lower_median(np.bincount(labels, minlength=classes)))


def _lower_median(sizes: np.ndarray) -> float:
    return float(np.quantile(sizes, 0.5, method="lower"))


def sharpened(probabilities: np.ndarray) -> np.ndarray:
    squares = np.square(probabilities)
    return squares / squares.sum(1, keepdims=True)


def main_axes(centred: np.ndarray, most: int) -> np.ndarray:
    """At a scale that gives the photos a variance of about 1 along them."""
    from scipy.linalg import eigh

    is_wide = len(centred) < centred.shape[1]  # the smaller of the two products gives the same
    products = centred @ centred.T if is_wide else centred.T @ centred
    size = len(products)
    values, vectors = eigh(products, subset_by_index=(max(size - most, 0), size - 1))
    axes = unit(vectors.T @ centred).T if is_wide else vectors
    axes = axes[:, values >= _TINY * values.max()]
    return axes / max(float((centred @ axes).std()), _TINY)


def _nearest(directions: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the nearest others and its cosines to them."""
    wanted = min(wanted, len(directions) - 1)
    found, cosines = [], []
    for start in range(0, len(directions), _ROWS_AT_ONCE):
        block = directions[start : start + _ROWS_AT_ONCE] @ directions.T
        np.fill_diagonal(block[:, start:], -2)
        found.append(np.argpartition(block, -wanted, 1)[:, -wanted:].copy())
        cosines.append(np.take_along_axis(block, found[-1], 1))
    return np.concatenate(found), np.concatenate(cosines)


def class_whitening(points: np.ndarray, shares: np.ndarray, ridge: float) -> np.ndarray:
    """By how the points vary within their classes, in each of which a point has a share."""
    means = shares.T @ points / (shares.sum(0)[:, None] + _TINY)
    return _whitening(points - shares @ means, ridge)


def _whitening(differences: np.ndarray, ridge: float) -> np.ndarray:
    return whitening_of(differences.T @ differences, ridge, _TINY)


def dominating(sizes: np.ndarray) -> np.ndarray:
    """Which classes make the pool lopsided, if it is."""
    is_large = sizes > _LARGE_CLASS * _lower_median(sizes)
    return is_large & (sizes[is_large].sum() >= _LOPSIDED_SHARE * sizes.sum())


def _likely_shares(probabilities: np.ndarray) -> np.ndarray:
    """Of the pool, for each class. Small differences are taken for the old model's bias."""
    classes = probabilities.shape[1]
    shares = np.bincount(probabilities.argmax(1), minlength=classes) / len(probabilities)
    is_large = dominating(shares)
    return np.where(is_large, shares, shares[~is_large].mean() + _TINY).astype(np.float32)


def _evened(logits: np.ndarray, wanted: np.ndarray, evenness: float) -> np.ndarray:
    """The softmax, with a bias against the classes that would take more than their share."""
    bias = np.zeros(logits.shape[1], np.float32)
    probabilities = softmax(logits)
    for _ in range(10):
        factors = np.exp(bias)
        shares = factors * (1 / (probabilities @ factors) @ probabilities) / len(logits)
        bias = evenness * (bias - np.log(shares / wanted + _TINY))
    return softmax(logits + bias)
