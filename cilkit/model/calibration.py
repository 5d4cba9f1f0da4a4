"""From the scores of held-out photos to confidence and the reject threshold, for every head."""

import logging
from dataclasses import dataclass

import numpy as np

log = logging.getLogger(__name__)

KNOWN_REJECTED = 1 - 0.95  # the share of known classes' photos that `--reject` turns away
_COARSE_STRIDE = 8
_FEWEST_PROBES_JUDGED = 20
_LEAST_GAIN = 0.2  # of the way from chance to perfect: a model that gets this far has learnt


@dataclass(frozen=True)
class Confidence:
    temperature: float  # it divides the scores
    threshold: float  # an image less familiar than this is of no known class
    images: int  # how many held-out photos, or *probes*, stand behind them


def best_temperature(
    gaps: np.ndarray, hits: np.ndarray, weights: np.ndarray, candidates: np.ndarray
) -> float:
    """The candidate at which the top probability best predicts whether the answer is right.

    `gaps` has each probe's other scores less its highest. The targets are Platt's, just short of
    0 and 1, so that a few right answers claim no certainty.
    """
    right = weights[hits].sum()
    wrong = weights[~hits].sum()
    targets = np.where(hits, (right + 1) / (right + 2), 1 / (wrong + 2))
    closest = gaps.max(1)
    behind_closest = gaps - closest[:, None]

    def loss(position: int) -> float:
        temperature = candidates[position]
        log_odds = -closest / temperature - np.log(np.exp(behind_closest / temperature).sum(1))
        return float(weights @ (np.logaddexp(0, log_odds) - targets * log_odds))

    positions = range(len(candidates))
    rough = min(positions[::_COARSE_STRIDE], key=loss)
    nearby = positions[max(0, rough - _COARSE_STRIDE) : rough + _COARSE_STRIDE]
    return float(candidates[min(nearby, key=loss)])


def reject_threshold(familiarity: np.ndarray, weights: np.ndarray) -> float:
    """The familiarity that a twentieth of a known class's new photos fall below."""
    order = np.argsort(familiarity, kind="stable")
    # A new photo is one more, so n probes cut its range into n + 1 equal shares.
    share_below = weights[order].cumsum() / (weights.sum() + 1)
    return float(np.interp(KNOWN_REJECTED, share_below, familiarity[order]))


def mean_over_classes(hits: np.ndarray, labels: np.ndarray) -> float:
    _, position = np.unique(labels, return_inverse=True)
    return float((np.bincount(position, hits) / np.bincount(position)).mean())


def is_chance(accuracy: float, classes: int, images: int) -> bool:
    chance = 1 / classes
    standard_error = (chance * (1 - chance) / images) ** 0.5
    return bool(accuracy <= chance + min(2 * standard_error, _LEAST_GAIN * (1 - chance)))


def warn_if_probes_at_chance(
    hits: np.ndarray, labels: np.ndarray, clips: np.ndarray | None
) -> None:
    """Warn if the probes got no more right than guessing among their own classes would."""
    classes = len(np.unique(labels))
    if classes < 2 or len(labels) < _FEWEST_PROBES_JUDGED:
        return
    accuracy = mean_over_classes(hits, labels)
    independent = len(labels)
    if clips is not None:  # a clip's frames are right or wrong together
        independent = min(independent, len(np.unique(clips)))
    if is_chance(accuracy, classes, independent):
        log.warning(
            "Learning ended at chance: the model gets %.0f%% right on images of this step that "
            "it had not seen, where guessing among their %d classes gets %.0f%%. Keep your "
            "images. Check their labels, or use another --backbone.",
            100 * accuracy,
            classes,
            100 / classes,
        )
