"""Each class's count and mean, and one scatter for all: sums that no order of photos changes.

The scatter is the sum of (x − μ)(x − μ)ᵀ over all samples, each with its own class's mean μ.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cilkit.model.exposures import Exposure

_ROWS_AT_ONCE = 4096


class Parts(NamedTuple):
    """Some groups of samples, each of one class. A class may have several."""

    labels: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    spreads: Sequence[np.ndarray] = ()  # rows whose outer products are the groups' own scatters

    @classmethod
    def of_samples(cls, features: np.ndarray, labels: np.ndarray) -> Parts:
        return cls(labels, np.ones(len(labels), np.int64), features)


class Statistics:
    """It never changes: each method gives a new one."""

    def __init__(
        self, counts: np.ndarray, means: np.ndarray, scatter: np.ndarray | Callable[[], np.ndarray]
    ) -> None:
        """`scatter` may be a function that reads it, since a model that only answers needs none."""
        self.counts = counts
        self.means = means
        self._scatter = scatter

    @classmethod
    def empty(cls, width: int, classes: int = 0) -> Statistics:
        counts = np.zeros(classes, np.int64)
        return cls(counts, np.zeros((classes, width)), np.zeros((width, width)))

    @property
    def scatter(self) -> np.ndarray:
        return self._scatter() if callable(self._scatter) else self._scatter

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def freedom(self) -> int:
        """The scatter's degrees of freedom: each class's mean has taken one."""
        return int(self.counts.sum() - np.count_nonzero(self.counts))

    def variances(self) -> tuple[float, float]:
        """Summed over the features: that within a class, and that between the classes' means."""
        means = self.means[self.counts > 0]
        between = float(means.var(0, ddof=1).sum()) if len(means) > 1 else 0
        return float(self.scatter.trace()) / max(self.freedom, 1), between

    def plus(self, parts: Parts) -> Statistics:
        """With these samples too. A label past the last adds classes."""
        return self._changed(parts, 1)

    def minus(self, parts: Parts) -> Statistics:
        """As if these samples, which must be among them, had never been added."""
        return self._changed(parts, -1)

    def merged(self, other: Statistics, places: np.ndarray) -> Statistics:
        """With the other's samples, whose class i is our `places[i]`."""
        joint = self.plus(Parts(places, other.counts, other.means))
        return Statistics(joint.counts, joint.means, joint.scatter + other.scatter)

    def joined(self, source: int, target: int) -> Statistics:
        """With the source class's samples in the target class."""
        moved = Parts(np.array([source]), self.counts[[source]], self.means[[source]])
        return self.minus(moved).plus(moved._replace(labels=np.array([target])))

    def of_first(self, width: int) -> Statistics:
        """Those of the first so many features."""
        return Statistics(self.counts, self.means[:, :width], self.scatter[:width, :width])

    def reordered(self, places: np.ndarray) -> Statistics:
        """Class i is our `places[i]`, or empty for −1. Any class that is left out must be empty."""
        return Statistics(rows_at(self.counts, places), rows_at(self.means, places), self._scatter)

    def only(self, labels: np.ndarray) -> Statistics:
        """The scatter cannot give up a class's share, so it shrinks to keep the covariance."""
        kept = self.reordered(labels)
        share = kept.freedom / max(self.freedom, 1)
        return Statistics(kept.counts, kept.means, self.scatter * share)

    def exposures(self) -> Iterator[Exposure]:
        yield Exposure("one-image", np.flatnonzero(self.counts == 1))
        if self.freedom < self.width:
            yield Exposure("small-set", np.flatnonzero(self.counts > 1))

    def _changed(self, parts: Parts, sign: int) -> Statistics:
        """Chan et al.'s update, for any number of groups. Backwards, their counts are negative."""
        if not len(parts.labels) and not parts.spreads:
            return self
        classes = np.arange(max(len(self.counts), parts.labels.max(initial=-1) + 1))
        places = np.where(classes < len(self.counts), classes, -1)
        counts = rows_at(self.counts, places)
        means = rows_at(self.means, places)

        # An empty class has no mean, so distances are taken from one of its new groups.
        is_first = counts[parts.labels] == 0
        means[parts.labels[is_first]] = parts.means[is_first]
        offsets = parts.means - means[parts.labels]
        touched, position = np.unique(parts.labels, return_inverse=True)
        np.add.at(counts, parts.labels, sign * parts.counts)
        shifts = np.zeros((len(touched), self.width))
        np.add.at(shifts, position, sign * parts.counts[:, None] * offsets)
        shifts /= np.maximum(counts[touched], 1)[:, None]
        means[touched] = (means[touched] + shifts) * (counts[touched] > 0)[:, None]

        between = offsets * np.sqrt(parts.counts)[:, None]
        scatter = self.scatter.copy()
        _add_outer_products(scatter, [between, *parts.spreads], sign)
        _add_outer_products(scatter, [shifts * np.sqrt(counts[touched])[:, None]], -1)
        return Statistics(counts, means, scatter)


def rows_at(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A copy with the row at each place, and zeros for the place −1."""
    taken = np.zeros((len(places), *rows.shape[1:]), rows.dtype)
    is_there = places >= 0
    taken[is_there] = rows[places[is_there]]
    return taken


def unit(rows: np.ndarray) -> np.ndarray:
    """Each row at a length of 1. One of zeros stays so."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def off_span(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """What is left of each row when its part along any of these vectors is taken away."""
    if not len(vectors):
        return rows
    _, lengths, axes = np.linalg.svd(vectors, full_matrices=False)
    axes = axes[lengths > 1e-5 * lengths[0]].astype(rows.dtype)
    return rows - rows @ axes.T @ axes


def _add_outer_products(scatter: np.ndarray, blocks: Sequence[np.ndarray], sign: int) -> None:
    """Add sign·rowsᵀ·rows in place, with no second matrix of that size."""
    from scipy.linalg import get_blas_funcs  # it takes a while, and many commands solve nothing

    multiply = get_blas_funcs("gemm", [scatter])
    waiting: list[np.ndarray] = []
    waiting_rows = 0
    for number, block in enumerate(blocks, 1):
        waiting.append(block)
        waiting_rows += len(block)
        if waiting_rows >= _ROWS_AT_ONCE or number == len(blocks):
            rows = np.concatenate(waiting, dtype=scatter.dtype)
            columns = rows[rows.any(1)].T
            if columns.size:  # BLAS wants columns first, and the scatter is its own transpose
                multiply(sign, columns, columns, 1, scatter.T, trans_b=True, overwrite_c=True)
            waiting, waiting_rows = [], 0
