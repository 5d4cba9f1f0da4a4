"""The cosine head's tuned numbers. A model stores its own, so tuning never changes its answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The defaults are for new models. Whoever changes one also raises the `version`.

    They suit features of unit length, and are scaled for others.
    """

    version: int = 2

    # A ridge is this multiple of the scatter's mean diagonal, after the floor is added to that.
    fine_ridge: float = 0.15
    noise_power: float = 1.0  # the fine one grows by this power of noise over signal, above 1
    coarse_ridge: float = 2.0
    ridge_floor: float = 0.01  # as a share of a feature vector's mean squared length
    detail_doubt: float = 0.3  # likewise, for inner blocks' features, until classes have photos

    # These put a picture's and a word's coarse cosine on the scale of the fine cosines.
    rival_share: float = 0.5
    picture_level: float = 0.45
    lone_picture_discount: float = 0.19
    largest_picture_gain: float = 2.0
    words_gain: float = 4.0
    words_level: float = 0.32
    high_cosine: float = (
        0.55  # they suit photos that score this much, and shrink where those do not
    )

    # See peaks.py. Variances are shares of a feature vector's mean squared length.
    peak_width: int = 0  # the last so many features are peaks
    peak_share: float = 0.5  # of the variance within a class, once they are fully switched on
    alike_variance: float = 0.14  # photos that vary less switch them fully on
    varied_variance: float = 0.18  # and photos that vary more, off

    # Counterexamples. Unrelated residuals' cosines have the first variance, plus the second over
    # the scatter's degrees of freedom. The next three are in deviations of that.
    chance_variance: float = 0.002
    unseen_variance: float = 0.3
    counter_level: float = 1.5
    counter_growth: float = 0.6
    counter_relief: float = 0.4
    counter_gain: float = 2.5  # the familiarity that a copy of one loses
    least_spread: float = 0.06  # of known photos' familiarity; below it, gain and relief shrink

    off_span_weight: float = 0.1  # for familiarity, of a direction in which no two classes differ
    usual_temperature: float = 0.03  # it gives a model with no probes a fair confidence
