"""The labels that an old model, the classes' names and the photos' likenesses suggest together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.guessing.names import second_opinion
from cilkit.model.guessing.spreading import NEAR_REACH, Neighbourhoods
from cilkit.model.predictions import softmax
from cilkit.model.state import State

NO_LABEL = -1
_LEAST_LOGIT = -60  # below the highest. A class that was never taught has −∞.
_MOST_TEMPERED = 1000
_NAMES_WEIGHT = 0.75
# The next three each have a value for few classes and one for many. Among many, an old model is
# surer than it should be, and a true class more often has little support.
_FEW_AND_MANY = (10, 30)
_OLD_WEIGHTS = (1.0, 0.55)
_MISSING_BELOW = (0.45, 0.3)
_LEFT_OUT_BELOW = (0.45, 0.1)  # a class with this little support gets none of its photos
_MOST_STRANGERS = 0.25  # of the pool, or of a class. Beyond that, it is the camera that is strange.
_MOST_OF_A_CLASS = 200  # more would add nothing but size


@dataclass(frozen=True, eq=False)
class Photos:
    """A pool, in the order of the ids, as the old backbone and the new one see it."""

    ids: np.ndarray
    paths: list[str | int]
    old_features: np.ndarray
    features: np.ndarray  # the very same array, if the backbone stays
    from_elsewhere: Sequence[int] = ()  # the ids of labelled photos that have joined it


@dataclass(frozen=True, eq=False)
class Guesses:
    photos: Photos
    neighbourhoods: Neighbourhoods
    old_logits: np.ndarray
    labels: np.ndarray
    is_backed: np.ndarray  # the old model or the names give that label too
    is_taken: np.ndarray  # the photo is to be learnt under its guess
    is_missing: np.ndarray  # by class: the pool seems to lack it
    named: list[str]  # the classes whose names gave a second opinion

    @property
    def is_changed(self) -> np.ndarray:
        return self.labels != self.old_logits.argmax(1)


def guess(
    old: State, photos: Photos, words: Mapping[str, np.ndarray], known: Mapping[int, str]
) -> Guesses:
    """`words` has vectors of the classes' names, and `known` the real label of some photos."""
    logits, familiarity = old.head.answer(photos.old_features)
    logits = np.maximum(logits - logits.max(1, keepdims=True), _LEAST_LOGIT).astype(np.float32)
    neighbourhoods = Neighbourhoods.of(photos.features)
    if old.head.confidence is None:
        logits = _tempered(logits, neighbourhoods.agreement(logits.argmax(1)))
    by_name, named = second_opinion(photos.features, softmax(logits), old.classes, words)
    old_weight, missing_below, left_out_below = (
        float(np.interp(len(old.classes), _FEW_AND_MANY, values))
        for values in (_OLD_WEIGHTS, _MISSING_BELOW, _LEFT_OUT_BELOW)
    )
    prior = old_weight * logits + _NAMES_WEIGHT * by_name
    label_of = {name: label for label, name in enumerate(old.classes)}
    real = np.array([label_of.get(known.get(photo, ""), NO_LABEL) for photo in photos.ids.tolist()])

    learnt = old.head.statistics if photos.old_features is photos.features else None
    labels = neighbourhoods.guess(prior, real, learnt).argmax(1)
    support = _support(neighbourhoods, prior, labels)
    support[real[real != NO_LABEL]] = 1

    familiarity = neighbourhoods.spread(familiarity, NEAR_REACH)
    is_strange = familiarity < (old.head.confidence.threshold if old.head.confidence else -np.inf)
    is_strange &= is_strange.mean() <= _MOST_STRANGERS
    is_taken = np.zeros(len(labels), bool)
    for label in np.flatnonzero(support >= left_out_below):
        rows = np.flatnonzero((labels == label) & (real == NO_LABEL))
        least_familiar = rows[np.argsort(familiarity[rows])[: int(_MOST_STRANGERS * len(rows))]]
        strangers = least_familiar[is_strange[least_familiar]]
        is_taken[np.setdiff1d(rows, strangers)[:_MOST_OF_A_CLASS]] = True
    is_backed = labels == logits.argmax(1)
    if named:
        is_backed |= labels == by_name.argmax(1)
    is_missing = support < missing_below
    return Guesses(photos, neighbourhoods, logits, labels, is_backed, is_taken, is_missing, named)


def _tempered(logits: np.ndarray, agreement: float) -> np.ndarray:
    """For a model that was never calibrated. Neighbours share many mistakes, so it is right less
    often than they agree: about by the square."""
    chance = 1 / logits.shape[1]
    wanted = chance + max(agreement - chance, 0) ** 2 / (1 - chance)
    some = logits[:_MOST_TEMPERED]
    factors = np.geomspace(0.01, 3, 30).tolist()
    return logits * min(factors, key=lambda f: abs(softmax(f * some).max(1).mean() - wanted))


def _support(pool: Neighbourhoods, prior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each class. One that the pool lacks is apt to take photos of a relative.
    But those are few, and were likelier from the start to be of another class."""
    likely = pool.spread(softmax(prior), NEAR_REACH)
    beside_likeliest = likely[np.arange(len(labels)), labels] / likely.max(1)
    counts = np.bincount(labels, minlength=prior.shape[1])
    support = np.bincount(labels, beside_likeliest, len(counts)) / counts.clip(1)
    size = np.minimum(counts / np.median(counts[counts > 0]), 1)
    return support * size
