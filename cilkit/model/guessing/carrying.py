"""Where a class that the pool lacks lies for the new backbone, by a map fitted on the pool."""

import numpy as np

from cilkit.model.guessing.guesses import Guesses
from cilkit.model.statistics import Statistics

_RIDGE = 0.3  # times the mean variance along the axes that the pool has


def mapped_means(guesses: Guesses, statistics: Statistics | None, labels: np.ndarray) -> np.ndarray:
    """From the old model's stored mean, or else from logits that a photo of the class would get."""
    photos = guesses.photos
    logits = guesses.old_logits - guesses.old_logits.mean(1, keepdims=True)
    typical = np.zeros((len(labels), logits.shape[1]), np.float32)
    for row, label in zip(typical, labels, strict=True):
        row[:] = logits[np.argsort(guesses.old_logits[:, label])[-10:]].mean(0)
        row[label] = row.max() + np.median(np.diff(np.partition(logits, -2)[:, -2:]))
    means = _mapped(logits, photos.features, typical)
    if statistics is not None and (is_stored := statistics.counts[labels] > 0).any():
        stored = statistics.means[labels[is_stored]]
        means[is_stored] = _mapped(photos.old_features, photos.features, stored)
    return means


def _mapped(old: np.ndarray, new: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The `vectors` under the ridge regression of `new` on `old`."""
    from scipy.linalg import solve

    centre = old.mean(0)
    old, vectors = old - centre, (vectors - centre).astype(np.float32)
    is_wide = len(old) < old.shape[1]  # the smaller of the two systems gives the same
    products = old @ old.T if is_wide else old.T @ old
    products[np.diag_indices_from(products)] += _RIDGE * products.diagonal().mean() + 1e-12
    if is_wide:
        weights = solve(products, old @ vectors.T, assume_a="pos")
    else:
        weights = old @ solve(products, vectors.T, assume_a="pos")
    return new.mean(0) + weights.T @ new  # the weights add up to 0, so `new` needs no centring
