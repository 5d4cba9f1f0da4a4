"""When the head looks at the peaks: each feature's extremes over an image's patches.

A scratch is a few patches, so it hardly moves their mean. Where all photos are nearly the same, as
under an inspection camera, such a detail is what is left to tell them apart. Elsewhere the peaks
mostly follow the clutter. The sums decide, so that no order of the photos changes an answer.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.constants import Constants
from cilkit.model.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Emphasis:
    strength: float  # 0 without the peaks, and 1 with them fully switched on
    gains: np.ndarray  # a factor for each feature that counts. Those are the first ones.
    statistics: Statistics  # of those features, times their gains

    @classmethod
    def of(cls, statistics: Statistics, constants: Constants) -> Emphasis:
        counts, means, scatter = statistics.counts, statistics.means, statistics.scatter
        width = statistics.width - constants.peak_width
        plain = Statistics(counts, means, scatter).of_first(width)  # a stored scatter is read once
        of_plain, of_peaks = plain.scatter.trace(), scatter.diagonal()[width:].sum()
        is_measured = plain.freedom and min(of_plain, of_peaks) > 0
        strength = _strength(plain, constants) if is_measured else 0
        if not strength:
            return cls(0, np.ones(width), plain)

        # The peaks take their share of the variance within a class, whose total stays.
        share = strength * constants.peak_share
        squares = [1 - share, share * of_plain / of_peaks]
        gains = np.repeat(np.sqrt(squares), [width, constants.peak_width])
        return cls(
            strength, gains, Statistics(counts, means * gains, gains[:, None] * scatter * gains)
        )

    def for_all_features(self, whitening: np.ndarray, width: int) -> np.ndarray:
        """A whitening of these `statistics`, for features as they come."""
        if not self.strength and width == len(whitening):
            return whitening
        whole = np.zeros((width, whitening.shape[1]), whitening.dtype)
        whole[: len(whitening)] = self.gains[:, None].astype(whitening.dtype) * whitening
        return whole


def _strength(plain: Statistics, constants: Constants) -> float:
    """By how little the photos vary as a whole."""
    shares = plain.counts / plain.counts.sum()
    squared_length = shares @ np.square(plain.means).sum(1)
    squared_length += plain.scatter.trace() / plain.counts.sum()
    variance = 1 - np.square(shares @ plain.means).sum() / squared_length
    return float(np.interp(variance, [constants.alike_variance, constants.varied_variance], [1, 0]))
