"""The labels that an old model, the classes' names and the photos' likenesses suggest together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cilkit.model.guessing.names import second_opinion
from cilkit.model.guessing.old_means import cosines_to_means
from cilkit.model.guessing.spreading import NEAR_REACH, NEIGHBOURS, Neighbourhoods, usual_size
from cilkit.model.head import Head
from cilkit.model.predictions import softmax
from cilkit.model.state import State

NO_LABEL = -1
_LEAST_LOGIT = -60  # below the highest. A class that was never taught has −∞.
_MOST_TEMPERED = 1000
_LEAST_OPINION = 0.75  # their mean confidence
_ANEW_SHARE = 0.7  # of the old model's say, for its means as old_means.py compares them
# The next five each have a value for few classes and one for many. Among many, an old model is
# surer than it should be, and a true class more often has little support. Among few, one misleading
# name costs much.
_FEW_AND_MANY = (10, 30)
_OLD_WEIGHTS = (1.0, 0.55)
_NAMES_WEIGHTS = (0.4, 0.75)
_MISSING_BELOW = (0.5, 0.25)
_LEFT_OUT_BELOW = (0.45, 0.1)  # a class with this little support gets none of its photos
_MOST_UNCLAIMED = (0.25, 1.0)
_UNCLAIMED_BELOW = 0.15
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
    opinions: np.ndarray  # the probabilities that the old model and the names give together
    is_hedged: bool  # those are worth keeping, as they are not of words alone
    labels: np.ndarray
    is_backed: np.ndarray  # the old model or the names give that label too
    is_likeliest: np.ndarray  # together they give it to the photo's neighbourhood
    is_taken: np.ndarray  # the photo is to be learnt under its guess
    support: np.ndarray  # by class, from 0 to 1: whether the pool seems to have it
    named: list[str]  # the classes whose names gave a second opinion

    @property
    def is_changed(self) -> np.ndarray:
        return self.labels != self.old_logits.argmax(1)

    @property
    def is_missing(self) -> np.ndarray:
        return self.support < _for_classes(len(self.support), _MISSING_BELOW)

    @cached_property
    def agreements(self) -> tuple[float, float]:
        """The share of neighbours with one label: by the old model, and by the guesses."""
        agreement = self.neighbourhoods.agreement
        return agreement(self.old_logits.argmax(1)), agreement(self.labels)

    @property
    def has_many_unclaimed(self) -> bool:
        """Classes that the pool lacks are apt to be filled with photos that no opinion gives them.

        Among many classes, true ones are often found in that way too.
        """
        share = (self.by_class(self.is_likeliest) < _UNCLAIMED_BELOW).mean()
        return bool(share > _for_classes(len(self.support), _MOST_UNCLAIMED))

    def by_class(self, values: np.ndarray) -> np.ndarray:
        return _by_class(values, self.labels, len(self.support))


def guess(
    old: State, photos: Photos, words: Mapping[str, np.ndarray], known: Mapping[int, str]
) -> Guesses:
    """`words` has vectors of the classes' names, and `known` the real label of some photos."""
    logits, familiarity = old.head.answer(photos.old_features)
    logits = np.maximum(logits - logits.max(1, keepdims=True), _LEAST_LOGIT).astype(np.float32)
    pool = Neighbourhoods.of(photos.features)
    if old.head.confidence is None:
        logits = _tempered(logits, pool.agreement(logits.argmax(1)))
    by_name, named = second_opinion(photos.features, softmax(logits), old.classes, words)
    label_of = {name: label for label, name in enumerate(old.classes)}
    real = np.array([label_of.get(known.get(photo, ""), NO_LABEL) for photo in photos.ids.tolist()])

    by_old = _for_classes(len(old.classes), _OLD_WEIGHTS) * logits
    by_name *= _for_classes(len(old.classes), _NAMES_WEIGHTS)
    labels, opinions = _labels(pool, photos, old.head, by_old, by_name, real)
    likely = pool.spread(softmax(by_old + by_name), NEAR_REACH)
    support = _support(likely, labels)
    support[real[real != NO_LABEL]] = 1

    threshold = old.head.confidence.threshold if old.head.confidence else -np.inf
    is_supported = support >= _for_classes(len(old.classes), _LEFT_OUT_BELOW)
    is_candidate = is_supported[labels] & (real == NO_LABEL)
    is_taken = _taken(labels, is_candidate, pool.spread(familiarity, NEAR_REACH), threshold)
    is_backed = labels == logits.argmax(1)
    if named:
        is_backed |= labels == by_name.argmax(1)
    return Guesses(
        photos=photos,
        neighbourhoods=pool,
        old_logits=logits,
        opinions=opinions,
        is_hedged=bool(old.history.groups or not old.head.words),
        labels=labels,
        is_backed=is_backed,
        is_likeliest=labels == likely.argmax(1),
        is_taken=is_taken,
        support=support,
        named=named,
    )


def _for_classes(classes: int, values: tuple[float, float]) -> float:
    return float(np.interp(classes, _FEW_AND_MANY, values))


def _labels(
    pool: Neighbourhoods,
    photos: Photos,
    old: Head,
    by_old: np.ndarray,
    by_name: np.ndarray,
    real: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """From the two opinions' logits. Also returns the probabilities that it started from."""
    stored = old.statistics if old.takes_guesses else None
    # A few photos or words place a class by chance. A trained model's leanings say more.
    few = stored if stored is not None and stored.freedom < len(real) else None
    weights = pool.even_weights(by_old)
    by_old = by_old if few is None else _unbiased(by_old, weights)
    by_name = _unbiased(by_name, weights)
    first = (by_old + by_name).argmax(1)
    if usual_size(first, by_old.shape[1]) < NEIGHBOURS:  # so many must be of other classes
        return np.where(real == NO_LABEL, first, real), _as_opinions(by_old + by_name)

    learnt = stored if photos.old_features is photos.features else None
    probabilities = pool.guess(by_old + by_name, real, learnt)
    if few is not None and few.counts.all():
        cosines = cosines_to_means(photos.old_features, few.means, probabilities)
        anew = _unbiased(cosines, weights)
        anew *= by_old.std() / max(anew.std(), 1e-9)
        by_old += _ANEW_SHARE * (anew - by_old)
        probabilities = pool.guess(by_old + by_name, real, learnt)
    return probabilities.argmax(1), _as_opinions(by_old + by_name)


def _taken(
    labels: np.ndarray, is_candidate: np.ndarray, familiarity: np.ndarray, threshold: float
) -> np.ndarray:
    """The candidates, less those that the old model would reject."""
    is_strange = familiarity < threshold
    is_strange &= is_strange.mean() <= _MOST_STRANGERS
    is_taken = np.zeros(len(labels), bool)
    for label in np.unique(labels[is_candidate]):
        rows = np.flatnonzero((labels == label) & is_candidate)
        least_familiar = rows[np.argsort(familiarity[rows])[: int(_MOST_STRANGERS * len(rows))]]
        strangers = least_familiar[is_strange[least_familiar]]
        is_taken[np.setdiff1d(rows, strangers)[:_MOST_OF_A_CLASS]] = True
    return is_taken


def _unbiased(logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With no class that suits every photo of this pool better than the others do."""
    logits = logits - np.average(logits, 0, weights)
    return (logits - logits.mean(1, keepdims=True)).astype(np.float32)


def _tempered(logits: np.ndarray, agreement: float) -> np.ndarray:
    """For a model that was never calibrated. Neighbours share many mistakes, so it is right less
    often than they agree: about by the square."""
    chance = 1 / logits.shape[1]
    wanted = chance + max(agreement - chance, 0) ** 2 / (1 - chance)
    return _with_confidence(logits, wanted, np.geomspace(0.01, 3, 30).tolist())


def _as_opinions(logits: np.ndarray) -> np.ndarray:
    """Vague ones are sharpened, or every class would have the same photos behind it."""
    return softmax(_with_confidence(logits, _LEAST_OPINION, np.geomspace(1, 30, 20).tolist()))


def _with_confidence(logits: np.ndarray, wanted: float, factors: list[float]) -> np.ndarray:
    some = logits[:_MOST_TEMPERED]
    return logits * min(factors, key=lambda f: abs(softmax(f * some).max(1).mean() - wanted))


def _support(likely: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each class. One that the pool lacks is apt to take photos of a relative.
    But those are few, and were likelier from the start to be of another class."""
    beside_likeliest = likely[np.arange(len(labels)), labels] / likely.max(1)
    counts = np.bincount(labels, minlength=likely.shape[1])
    size = np.minimum(counts / np.median(counts[counts > 0]), 1)
    return _by_class(beside_likeliest, labels, len(counts)) * size


def _by_class(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """The means, with 0 for a class that has no photo."""
    return np.bincount(labels, values, classes) / np.bincount(labels, minlength=classes).clip(1)
