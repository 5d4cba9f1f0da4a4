"""From class statistics and words to the matrices that score an image.

The features have two views. The *fine* one whitens all of them strongly, which suits classes
of many photos. The *coarse* one whitens only the network's own output, and gently. It suits a lone
picture, whose details mislead, and words, which live in that output's space.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.look_corrections import LookCorrections
from cilkit.model.cosine.peaks import Emphasis
from cilkit.model.statistics import Statistics, unit

_CLASSES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Solution:
    """A class's score is its fine cosine, plus a linear function of the coarse direction."""

    centre: np.ndarray
    centre_shares: np.ndarray  # how much of it each class's mean makes up
    fine_whitening: np.ndarray
    directions: np.ndarray  # of the class means in the fine view, at unit length
    fine_lengths: np.ndarray  # the lengths that they had
    span: np.ndarray  # orthonormal columns that span them; none if that is nothing or everything
    fine_shares: np.ndarray  # how much of each class's score the fine cosine makes up
    coarse_whitening: np.ndarray
    coarse_weight: np.ndarray  # (classes, coarse width)
    picture_weights: np.ndarray  # in each row of it, the length of the part that is its picture
    coarse_bias: np.ndarray  # −∞ for a class with no photo and no words
    off_span_weight: float
    peak_width: int  # how many of the last features are peaks that count
    noise_ratios: np.ndarray  # 1 / familiarity² − 1 of each class's typical photo; 0 if unknown

    def similarities(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, which are about 1 at a class's mean, and each image's familiarity."""
        fine, coarse = self._views_of(features)
        scores = self._scores(fine, coarse, slice(None))
        if not self.span.size:
            return scores, scores.max(1)
        return scores, self.familiarity(scores.max(1), np.square(fine @ self.span).sum(1))

    def margins(self, features: np.ndarray, labels: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """By how much each image's own class beats each of the `rivals`. No other is scored."""
        fine, coarse = self._views_of(features)
        own = self._scores(fine, coarse, labels).diagonal()
        return own[:, None] - self._scores(fine, coarse, rivals)

    def _views_of(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = features.astype(np.float32, copy=False) - self.centre
        fine = unit(centred @ self.fine_whitening)
        return fine, unit(centred[:, : len(self.coarse_whitening)] @ self.coarse_whitening)

    def _scores(
        self, fine: np.ndarray, coarse: np.ndarray, labels: np.ndarray | slice
    ) -> np.ndarray:
        scores = self.fine_shares[labels] * (fine @ self.directions[labels].T)
        scores += coarse @ self.coarse_weight[labels].T + self.coarse_bias[labels]
        return scores

    def familiarity(self, top_scores: np.ndarray, share_in_span: np.ndarray) -> np.ndarray:
        """The top score, as if the image's background and other oddities were mostly absent."""
        return top_scores / np.sqrt(share_in_span + self.off_span_weight * (1 - share_in_span))


def solve(
    statistics: Statistics,
    words: Mapping[int, np.ndarray],
    views: Mapping[int, np.ndarray],
    coarse_width: int,
    constants: Constants,
    looks: LookCorrections | None = None,
) -> Solution:
    """A live model solves after every photo. The ridges keep that sound in float32."""
    counts = statistics.counts.astype(np.float32)
    has_photos = counts > 0
    scarcity = 1 / np.maximum(counts, 1)
    trust = 1 - scarcity  # 0 for a lone picture, and near 1 for many photos
    means = statistics.means.astype(np.float32)
    for label, view in views.items():
        means[label] += view

    # Lone pictures place the centre only when there is nothing better. Half a class at the origin
    # leaves a lone class a direction from it.
    weights = (trust + 0.01) * has_photos
    centre_shares = weights / max(weights.sum() + weights.max() / 2, 1e-9)
    centre = centre_shares @ means
    offsets = means - centre

    emphasis = Emphasis.of(statistics, constants)
    fine_whitening, coarse_whitening, noise = _whitenings(
        emphasis.statistics, coarse_width, constants
    )
    fine_whitening = emphasis.for_all_features(fine_whitening, statistics.width)
    if looks:
        fine_whitening = looks.applied_to(fine_whitening)
    fine_offsets = offsets @ fine_whitening
    fine_lengths = np.linalg.norm(fine_offsets, axis=1)
    directions = unit(fine_offsets)
    coarse_offsets = offsets[:, :coarse_width] @ coarse_whitening
    pictures = unit(coarse_offsets)
    is_described = np.zeros_like(has_photos)
    coarse_words = np.zeros_like(pictures)
    if words:
        is_described[list(words)] = True
        coarse_words[list(words)] = unit(np.stack(list(words.values())) @ coarse_whitening)

    # A class with fewer photos than the usual photo's class is scored partly as a picture, and
    # words count as one photo.
    usual_scarcity = counts.sum() / max(np.square(counts).sum(), 1)
    word_shares = is_described / (1 + counts)
    picture_shares = (1 - word_shares) * np.maximum(scarcity - usual_scarcity, 0)

    # A catalogue picture lies far from all photos, which shrinks its cosines by as much.
    lengths = np.linalg.norm(coarse_offsets, axis=1)
    usual_length = max(weights @ lengths / max(weights.sum(), 1e-9), 1e-9)
    gains = np.clip(lengths / usual_length, 1, constants.largest_picture_gain)

    # Words for an apple suit every apple, so a class must beat its closest rival before it wins.
    photos = pictures * trust[:, None]
    picture_levels = constants.picture_level - constants.lone_picture_discount * scarcity
    picture_levels -= (
        gains * constants.rival_share * _rival_cosines(pictures, photos, picture_shares)
    )
    rival_of_words = constants.rival_share * _rival_cosines(coarse_words, photos, word_shares)
    word_levels = constants.words_level - constants.words_gain * rival_of_words

    # Where photos score little for their own class, words and lone pictures would take them all.
    usual_cosine = _usual_cosine(counts, fine_lengths, noise)
    scale = usual_cosine / max(usual_cosine, constants.high_cosine)
    of_pictures = picture_shares * (1 - (1 - scale) * scarcity)
    of_words = word_shares * scale

    picture_weight = (of_pictures * gains)[:, None] * pictures
    word_weight = (of_words * constants.words_gain)[:, None] * coarse_words
    levels = of_pictures * picture_levels + of_words * word_levels

    # Familiarity counts all the noise in the span, to which each class adds a direction. But each
    # is also one more to resemble, so the share that tells is less than classes over width.
    in_span = has_photos.sum() / (has_photos.sum() + directions.shape[1])
    counted = in_span + constants.off_span_weight * (1 - in_span)
    return Solution(
        centre=centre,
        centre_shares=centre_shares,
        fine_whitening=fine_whitening,
        directions=directions,
        fine_lengths=fine_lengths,
        span=_span(directions[has_photos]),
        fine_shares=1 - picture_shares - word_shares,
        coarse_whitening=coarse_whitening,
        coarse_weight=picture_weight + word_weight,
        picture_weights=of_pictures * gains,
        coarse_bias=np.where(has_photos | is_described, levels, np.float32(-np.inf)),
        off_span_weight=constants.off_span_weight,
        peak_width=constants.peak_width if emphasis.strength else 0,
        noise_ratios=(counted * _noise_ratios(counts, fine_lengths, noise)).astype(np.float32),
    )


def _whitenings(
    statistics: Statistics, coarse_width: int, constants: Constants
) -> tuple[np.ndarray, np.ndarray, float]:
    """Those of the fine view and of the coarse, and a new photo's variance in the fine view."""
    scatter = statistics.scatter.astype(np.float32)
    # It is 1 for the features of `best` and `fast`. With it, a backbone's scale does not matter.
    of_means = statistics.counts @ np.einsum("ij,ij->i", statistics.means, statistics.means)
    mean_squared_length = float(scatter.trace() + of_means) / max(statistics.counts.sum(), 1) or 1
    within, between = statistics.variances()
    noise_over_signal = max(within / between, 1) if between else 1
    floor = constants.ridge_floor * mean_squared_length
    coarse = whitening_of(
        scatter[:coarse_width, :coarse_width].copy(), constants.coarse_ridge, floor
    )

    # Until photos show how the inner blocks' features vary, those mostly tell backgrounds apart.
    added = np.zeros(len(scatter))
    added[coarse_width:] = constants.detail_doubt * mean_squared_length / (1 + statistics.freedom)
    scatter[np.diag_indices_from(scatter)] += added
    # As in Bayes' ridge regression: the less the classes stand out, the less a detail is trusted.
    ridge = constants.fine_ridge * noise_over_signal**constants.noise_power
    added += ridge * (scatter.diagonal().mean() + floor)
    fine = whitening_of(scatter, ridge, floor)

    # As in generalised cross-validation: from the mean leverage of the photos that it has learnt.
    explained = len(fine) - added @ np.square(fine).sum(1, dtype=float)
    leverage = np.clip(explained / statistics.freedom, 0, 1 - 1e-4) if statistics.freedom else 0
    return fine, coarse, float(leverage / (1 - leverage))


def _signals(counts: np.ndarray, squares: np.ndarray, noise: float) -> np.ndarray:
    """The squared lengths of the true means. A measured mean has some noise too."""
    return np.maximum(squares - noise / counts, squares / 2)


def _noise_ratios(counts: np.ndarray, lengths: np.ndarray, noise: float) -> np.ndarray:
    """A new photo's noise, over the square of how far it reaches along its class's mean."""
    is_measured = (counts > 1) & (lengths > 0)
    squares = np.square(lengths[is_measured], dtype=float)
    ratios = np.zeros(len(counts))
    ratios[is_measured] = noise * squares / np.square(_signals(counts[is_measured], squares, noise))
    return ratios


def _usual_cosine(counts: np.ndarray, lengths: np.ndarray, noise: float) -> float:
    """What a new photo scores for its own class, from the means' lengths in the fine view."""
    is_measured = (counts > 1) & (lengths > 0)
    if not is_measured.any():
        return 1
    counts, squares = counts[is_measured], np.square(lengths[is_measured], dtype=float)
    signals = _signals(counts, squares, noise)
    return float(np.average(signals / np.sqrt(squares * (signals + noise)), weights=counts))


def whitening_of(scatter: np.ndarray, ridge: float, floor: float) -> np.ndarray:
    """The upper triangular W for which WᵀSW = I, where S is the ridged scatter. It is used up."""
    from scipy.linalg import cholesky, lapack

    scatter[np.diag_indices_from(scatter)] += ridge * (scatter.diagonal().mean() + floor)
    factor = cholesky(scatter.T, overwrite_a=True, check_finite=False)
    return lapack.strtri(factor, overwrite_c=True)[0]


def _span(directions: np.ndarray) -> np.ndarray:
    from scipy.linalg import qr

    classes, width = directions.shape
    if not 0 < classes < width:
        return np.zeros((width, 0), np.float32)
    return qr(directions.T, mode="economic", check_finite=False)[0]


def _rival_cosines(directions: np.ndarray, photos: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each class with a share, the highest cosine that another class's photos give it, or 0."""
    highest = np.zeros_like(shares)
    wanted = np.flatnonzero(shares)
    for start in range(0, len(wanted), _CLASSES_AT_ONCE):
        classes = wanted[start : start + _CLASSES_AT_ONCE]
        cosines = directions[classes] @ photos.T
        cosines[np.arange(len(classes)), classes] = 0
        highest[classes] = cosines.max(1)
    return highest
