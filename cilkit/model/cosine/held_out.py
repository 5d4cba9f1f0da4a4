"""Scoring photos that the head has learnt as if it had never seen them, nor their bursts.

Taking a burst of g photos out changes the scatter by a matrix of rank g. So Woodbury's identity
gives the whitening without them, and nothing is solved again. The ridge, and how far each class
counts as a picture, stay those of the whole model.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from cilkit.model.cosine.bursts import LEAST_EIGENVALUE, find_bursts
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.solution import Solution, solve
from cilkit.model.recent import Recent
from cilkit.model.statistics import Statistics, unit
from cilkit.progress import track

SCORES_KEPT = 32  # on hard data, many classes take a little of the probability each
LARGEST_SHARE = 0.75  # of its class. What a larger burst leaves is nothing like the model.
_LARGEST_BURST = 2000  # the work grows with its cube
GROUP_SHARE = 0.5  # of a burst's correlation
_MOST_NUMBERS = 2**21  # in one array
_TIE = 1e-5  # a photo that wins by no more than rounding counts as missed
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Scored:
    """A row for each photo."""

    own_scores: np.ndarray  # for the photo's label
    top_scores: np.ndarray  # the highest first
    answers: np.ndarray  # the class of the highest
    familiarity: np.ndarray

    def __getitem__(self, which: np.ndarray) -> Scored:
        return Scored(*(getattr(self, column.name)[which] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The photos that could be held out, which leaves out a class's only photo or only burst."""

    ids: np.ndarray
    names: np.ndarray
    labels: np.ndarray
    bursts: np.ndarray  # a number that the photos of a burst share
    burst_shares: np.ndarray  # how much of its class its burst is
    unseen: Scored  # by the head without its burst
    alone: Scored  # by the head without that one photo
    learnable: np.ndarray  # it is wrong when unseen, and the whole head gets it right
    familiarity: np.ndarray  # to the head without its whole group
    noise_ratios: np.ndarray  # of its class

    @property
    def hits(self) -> np.ndarray:
        return self.unseen.answers == self.labels


def score_held_out(statistics: Statistics, solution: Solution, photos: Recent) -> HeldOut:
    """`statistics` must hold the photos."""
    scorer = _Scorer(statistics, solution, photos)
    labels = photos.labels
    residuals = scorer.residuals_without_peaks(statistics)
    bursts, groups = find_bursts(photos, residuals, statistics.counts, GROUP_SHARE)
    sizes = np.bincount(bursts)[bursts]
    shares = sizes / statistics.counts[labels]
    rows = np.flatnonzero((shares < 1) & (sizes <= _LARGEST_BURST))
    twins = rows[sizes[rows] > 1]
    # A visit's light and background seldom decide the class, but make its photos look familiar.
    group_sizes = np.bincount(groups)[groups]
    most = np.minimum(LARGEST_SHARE * statistics.counts[labels], _LARGEST_BURST)
    grouped = np.flatnonzero((group_sizes > sizes) & (group_sizes <= most))

    count = len(photos)
    unseen = Scored(
        own_scores=np.zeros(count, np.float32),
        top_scores=np.zeros((count, min(SCORES_KEPT, len(statistics.counts))), np.float32),
        answers=labels.copy(),
        familiarity=np.zeros(count, np.float32),
    )
    with track("Checking the labels", len(rows) + len(twins) + len(grouped)) as advance:
        for batch in scorer.batches(rows, bursts[rows]):
            scorer.fill(unseen, batch)
            advance(batch.size)
        alone = unseen[np.arange(count)]
        for batch in scorer.batches(twins, twins):
            scorer.fill(alone, batch)
            advance(batch.size)
        apart = unseen[np.arange(count)]
        for batch in scorer.batches(grouped, groups[grouped]):
            scorer.fill(apart, batch)
            advance(batch.size)

    learnable = np.zeros(count, bool)
    missed = np.flatnonzero(unseen.answers != labels)
    for batch in scorer.batches(missed, missed):
        scores, _ = solution.similarities(photos.features[batch.ravel()])
        learnable[batch.ravel()] = scores.argmax(1) == labels[batch.ravel()]
    columns = (column[rows] for column in (photos.ids, photos.names, labels, bursts, shares))
    ids, names, labels, bursts, shares = columns
    scored = (unseen[rows], alone[rows], learnable[rows], apart.familiarity[rows])
    return HeldOut(ids, names, labels, bursts, shares, *scored, solution.noise_ratios[labels])


class _Without:
    """A whitened space as it would be without a burst. Arrays are (bursts, photos, width).

    Each burst has its class's `mean`, taken from the centre, and its class's size in `counts`.
    """

    def __init__(
        self,
        residuals: np.ndarray,
        mean: np.ndarray,
        counts: np.ndarray,
        centre_shares: np.ndarray | float = 0,
    ) -> None:
        size = residuals.shape[1]
        overlap = np.eye(size) - 1 / counts.astype(float) - residuals @ residuals.swapaxes(1, 2)
        values, axes = np.linalg.eigh(overlap)
        # The inner product of a and b gains the term (stretch·a)·(stretch·b).
        root = axes / np.sqrt(np.maximum(values, LEAST_EIGENVALUE))[:, None]
        self._stretch = root.swapaxes(1, 2).astype(np.float32) @ residuals
        retreat = residuals.sum(1, keepdims=True) / (counts - size)  # of the class's mean
        self._shift = centre_shares * retreat  # of everything, since the centre follows that mean
        self._photos = residuals + mean + self._shift
        self._duals = self._dual(self._photos)
        self.own_mean = mean - retreat + self._shift
        self._retreat = retreat
        self._share_left = 1 - size / counts
        self.squared_lengths = np.maximum(_dots(self._duals, self._photos), _TINY)

    def cosines_to(self, vector: np.ndarray) -> np.ndarray:
        """Of each photo with its burst's vector."""
        squared_length = np.maximum(_dots(self._dual(vector), vector), _TINY)
        return _dots(self._duals, vector) / np.sqrt(self.squared_lengths * squared_length)

    def own_cosines(self) -> np.ndarray:
        """To the class's mean without the burst, as if that were no noisier than the others.

        A mean of fewer photos is longer by its noise, which would make every photo's own class
        lose to its rivals more often than a new photo's does.
        """
        squared_length = np.maximum(_dots(self._dual(self.own_mean), self.own_mean), _TINY)
        added_noise = _dots(self._dual(self._retreat), self._retreat)
        share_kept = np.maximum(1 - added_noise / squared_length, self._share_left)
        return self.cosines_to(self.own_mean) / np.sqrt(share_kept)

    def cosines_to_all(self, vectors: np.ndarray, squared_lengths: np.ndarray) -> np.ndarray:
        """Of each photo with each of these rows, which are the same for every burst."""
        shift = self._dual(self._shift)
        rows = np.concatenate([self._duals, self._stretch, shift], 1)
        products = (rows.reshape(-1, rows.shape[2]) @ vectors.T).reshape(*rows.shape[:2], -1)
        with_photos, stretched, with_shift = np.split(products, [self._duals.shape[1], -1], 1)
        squares = np.square(stretched).sum(1, keepdims=True) + squared_lengths
        squares += 2 * with_shift + _dots(shift, self._shift)
        with_photos += _dots(self._duals, self._shift)
        return with_photos / np.sqrt(self.squared_lengths * np.maximum(squares, _TINY))

    def _dual(self, vectors: np.ndarray) -> np.ndarray:
        """Those whose plain inner products are these vectors' inner products in this space."""
        return vectors + vectors @ self._stretch.swapaxes(1, 2) @ self._stretch


class _Scorer:
    """`Solution.similarities` again, for each burst by the solution without it."""

    def __init__(self, statistics: Statistics, solution: Solution, photos: Recent) -> None:
        self._solution = solution
        self._photos = photos
        self._counts = statistics.counts.astype(np.float32)
        self._means = statistics.means.astype(np.float32)
        self._offsets = solution.directions * solution.fine_lengths[:, None]
        self._coarse_lengths = np.linalg.norm(solution.coarse_weight, axis=1)
        self.residuals = self._raw_residuals(np.arange(len(photos))) @ solution.fine_whitening

    def residuals_without_peaks(self, statistics: Statistics) -> np.ndarray:
        """Peaks change from one shot of a thing to the next, which would hide its burst."""
        if not self._solution.peak_width:
            return self.residuals
        width = statistics.width - self._solution.peak_width
        coarse_width = len(self._solution.coarse_whitening)
        plain = solve(statistics.of_first(width), {}, {}, coarse_width, Constants())
        return self._raw_residuals(np.arange(len(self._photos)))[:, :width] @ plain.fine_whitening

    def batches(self, rows: np.ndarray, bursts: np.ndarray) -> Iterator[np.ndarray]:
        """These rows as arrays of (bursts, photos), so with bursts of one size in each."""
        sizes = np.bincount(bursts)[bursts]
        order = np.lexsort([self._photos.ids[rows], bursts])
        for size in np.unique(sizes):
            alike = rows[order[sizes[order] == size]].reshape(-1, size)
            parts = math.ceil(alike.size * max(self._means.shape) / _MOST_NUMBERS)
            yield from np.array_split(alike, min(parts, len(alike)))

    def fill(self, scored: Scored, batch: np.ndarray) -> None:
        solution = self._solution
        labels = self._photos.labels[batch[:, :1]]
        own = labels[..., None]
        shares = solution.centre_shares[own]
        fine = _Without(self.residuals[batch], self._offsets[labels], self._counts[own], shares)
        scores = fine.cosines_to_all(self._offsets, np.square(solution.fine_lengths))
        np.put_along_axis(scores, own, fine.own_cosines() - _TIE, 2)
        scores = scores * solution.fine_shares + solution.coarse_bias
        if self._coarse_lengths.any():
            scores += self._coarse_scores(batch, labels)

        familiarity = scores.max(2)
        if solution.span.size:
            outside = self._squared_lengths_off_span(batch, labels) / fine.squared_lengths
            familiarity = solution.familiarity(familiarity, 1 - outside[..., 0].clip(0, 1))
        kept = scored.top_scores.shape[1]
        scored.own_scores[batch] = np.take_along_axis(scores, own, 2)[..., 0]
        scored.top_scores[batch] = np.sort(np.partition(scores, -kept)[..., -kept:])[..., ::-1]
        scored.answers[batch] = scores.argmax(2)
        scored.familiarity[batch] = familiarity

    def _coarse_scores(self, batch: np.ndarray, labels: np.ndarray) -> np.ndarray:
        solution = self._solution
        own = labels[..., None]
        width = len(solution.coarse_whitening)
        residuals = _times(self._raw_residuals(batch)[..., :width], solution.coarse_whitening)
        offsets = (self._means[labels] - solution.centre)[..., :width]
        mean = _times(offsets, solution.coarse_whitening)
        coarse = _Without(residuals, mean, self._counts[own])
        lengths = self._coarse_lengths
        scores = lengths * coarse.cosines_to_all(solution.coarse_weight, np.square(lengths))
        lost = coarse.cosines_to(mean) - coarse.own_cosines()
        as_learnt = np.take_along_axis(scores, own, 2)
        np.put_along_axis(scores, own, as_learnt - solution.picture_weights[own] * lost, 2)
        return scores

    def _squared_lengths_off_span(self, batch: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Of what no class's mean explains. The other classes' means are projected out first."""
        span = self._solution.span
        own_direction = self._own_directions[labels]

        def off_the_others(vectors: np.ndarray) -> np.ndarray:
            along_own = _dots(vectors, own_direction) * own_direction
            return vectors - _times(_times(vectors, span), span.T) + along_own

        mean = off_the_others(self._offsets[labels] + self._centre)
        rest = _Without(
            off_the_others(self.residuals[batch]), mean, self._counts[labels[..., None]]
        )
        return rest.squared_lengths * (1 - np.square(rest.own_cosines()))

    @cached_property
    def _centre(self) -> np.ndarray:
        return self._solution.centre @ self._solution.fine_whitening

    @cached_property
    def _own_directions(self) -> np.ndarray:
        """For the photos' classes, the direction in the span that no other class's mean has."""
        span = self._solution.span
        with_photos, wanted = np.flatnonzero(self._counts), np.unique(self._photos.labels)
        means = unit(self._offsets[with_photos] + self._centre) @ span
        nudge = 1e-9 * np.eye(len(means))  # two means may be equal
        duals = np.linalg.solve(means + nudge, with_photos[:, None] == wanted).T
        directions = np.zeros_like(self._offsets)
        directions[wanted] = unit(duals).astype(np.float32) @ span.T
        return directions

    def _raw_residuals(self, rows: np.ndarray) -> np.ndarray:
        features = self._photos.features[rows].astype(np.float32, copy=False)
        return features - self._means[self._photos.labels[rows]]


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other).sum(-1, keepdims=True)


def _times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """As one product, where `@` would make one for each burst."""
    return np.tensordot(vectors, matrix, 1)
