"""What new photos like those learnt will score, from the probes of every step so far."""

import math
from dataclasses import dataclass

import numpy as np

from cilkit.model.cosine.probes import MOST_PROBES, NO_BURST, Probes
from cilkit.model.statistics import Statistics

_DEVIATIONS = 1.645  # a range of 90%
_NEXT_PHOTOS = 100  # the range is for the score of so many, which has its own luck
_GUESSES_AS_TESTS = 35  # an estimate without labels is as far off as a test on so many photos
_FEWEST_BURSTS = 12  # with fewer, the range can be half of the scale
_MOST_UNTESTED = 0.2  # of the classes
# Each class is taken for a single burst if its variance is below both of these shares.
_BURST_OF_LENGTH = 0.03  # of a mean's squared length. Tiles, which differ little, have 0.08.
_BURST_OF_BETWEEN = 0.15  # of the variance between classes. Groceries have 0.5.


@dataclass(frozen=True)
class Expected:
    top1: float
    low: float
    high: float


class Exam:
    """The probes that speak for today's model. Each class counts by its share of the photos."""

    def __init__(
        self, probes: Probes, statistics: Statistics, extra_frames: np.ndarray | int = 0
    ) -> None:
        self.counts = counts = statistics.counts - extra_frames
        self._statistics = statistics
        self._has_outdated = bool((probes.bursts == NO_BURST).any())
        standing = probes.standing()
        self.probes = standing[standing.bursts != NO_BURST]
        self.is_tested = np.bincount(self.probes.labels, minlength=len(counts)) > 0
        # Once the probes are thinned, they are a sample, which speaks for the other classes too.
        is_sampled = (counts > 1) & (len(self.probes) == MOST_PROBES)
        self._untested = int(np.count_nonzero(~self.is_tested & ~is_sampled))

    @property
    def why_no_figure(self) -> str | None:
        classes = len(self.counts)
        if classes < 2:
            return "A model of one class has nothing to tell apart. Add another class."
        if self._untested > _MOST_UNTESTED * classes:
            cause = "words, a single photo or a single burst"
            if self.probes.is_guessed.any():
                cause = "a few guessed labels, or none"
            elif self._has_outdated:
                cause = "photos from before a merge or an earlier release, or too few"
            return (
                f"{self._untested} of the {classes} classes could not be tested: they have only "
                f"{cause}. Add a few different photos of each."
            )
        if len(np.unique(self.probes.bursts)) < _FEWEST_BURSTS:
            return (
                f"There are fewer than {_FEWEST_BURSTS} photos to test on, when a burst counts as "
                "one. Add more photos that differ from one another."
            )
        return None

    @property
    def weights(self) -> np.ndarray:
        """Each probe's share of its class."""
        weights = self.probes.weights
        return weights / self.by_class(weights)[self.probes.labels]

    @property
    def class_shares(self) -> np.ndarray:
        return self.counts * self.is_tested / self.counts[self.is_tested].sum()

    @property
    def guessed_share(self) -> float:
        """How much of the score rests on guessed labels."""
        return float(self.class_shares @ self.by_class(self.weights * self.probes.is_guessed))

    def by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.probes.labels, values, len(self.counts))

    def expected(self) -> Expected:
        """Wilson's interval, with a burst as one photo. An untested class may be all wrong."""
        accuracies = self.by_class(self.weights * self.probes.hits)
        accuracies *= np.maximum(1 - self.lost_to_later_classes(~self.probes.hits), 0)
        top1 = min(float(self.class_shares @ accuracies), 1)

        shares = self.weights * self.class_shares[self.probes.labels]
        by_burst = np.bincount(self._bursts(), shares)
        of_guesses = self.guessed_share**2 / _GUESSES_AS_TESTS
        spread = _DEVIATIONS**2 * (float(by_burst @ by_burst) + of_guesses + 1 / _NEXT_PHOTOS)
        middle = (top1 + spread / 2) / (1 + spread)
        reach = math.sqrt(spread * top1 * (1 - top1) + spread**2 / 4) / (1 + spread)
        low = (middle - reach) * (1 - self._untested / len(self.counts))
        return Expected(round(top1, 3), round(abs(low), 3), round(middle + reach, 3))

    def _bursts(self) -> np.ndarray:
        """Bursts are found within a class, which misses one that is the whole of it."""
        within, between = self._statistics.variances()
        means = self._statistics.means[self.is_tested]
        squared_length = np.square(means).sum(1).mean()
        if within < min(_BURST_OF_LENGTH * squared_length, _BURST_OF_BETWEEN * between):
            return self.probes.labels
        return self.probes.bursts

    def lost_to_later_classes(self, is_missed: np.ndarray) -> np.ndarray:
        """The share of each class that goes to classes which its probes never met.

        Its photos are gone. But the classes share one covariance, so a class loses about the share
        to a later one that the later one's probes lost to it, or less if that one is smaller.
        """
        probes, weights = self.probes, self.weights
        arrivals = np.full(len(self.counts), probes.model_sizes.max())
        np.minimum.at(arrivals, probes.labels, probes.model_sizes)
        missed = np.flatnonzero(is_missed & (probes.answers >= 0))
        arrival_of_missed = arrivals[probes.labels[missed]]
        sizes = self.counts[probes.labels] / np.maximum(self.counts[probes.answers], 1)
        mirrored = weights * np.minimum(sizes, 1)
        lost = np.zeros(len(self.counts))
        for arrival in np.unique(arrival_of_missed):
            rows = missed[arrival_of_missed == arrival]
            never_met = self.by_class(weights * (probes.model_sizes < arrival))
            lost += never_met * np.bincount(probes.answers[rows], mirrored[rows], len(lost))
        return lost
