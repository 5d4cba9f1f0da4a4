"""Whether guesses beat the old model's answers: by real labels, or else by signs that need none."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from cilkit.errors import NoGainError
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.guessing.spreading import dominating
from cilkit.model.predictions import softmax

log = logging.getLogger(__name__)

PHOTOS_ASKED = 36
_FEWEST_VOTES = 8
_BY_CHANCE = 0.1

_FEWEST_OF_A_CLASS, _FEWEST_IF_LOPSIDED = 4, 15
# These three run from 0 at chance to 1.
_LEAST_CONFIDENCE, _LEAST_CONFIDENCE_WITH_NAMES = 0.5, 0.3
_LEAST_AGREEMENT = 0.8
_LEAST_GAIN = 0.03  # in the agreement of neighbours, which is about that in accuracy
_LOSS_IF_MISSING = 0.6  # of a class's photos, if nothing of the old model stays


def check_gain(
    guesses: Guesses, classes: Sequence[str], labels: Mapping[int, str], starts_afresh: bool
) -> bool:
    """Raise `NoGainError` unless there is one. Returns whether it took the `labels` to show it.

    Neither the guesses nor the old model may have seen those.
    """
    from scipy.special import bdtrc

    photos = guesses.photos
    changed = np.flatnonzero(guesses.is_changed)
    labelled = [row for row in changed if photos.ids[row] in labels]
    truth = np.array([labels[photos.ids[row]] for row in labelled], str)
    won = int((np.array(classes)[guesses.labels[labelled]] == truth).sum())
    lost = int((np.array(classes)[guesses.old_logits[labelled].argmax(1)] == truth).sum())
    score = f"the guess is right on {won}, and the old model on {lost}"
    if won + lost >= _FEWEST_VOTES:
        log.info("Of %d labelled photos on which they differ, %s.", len(labelled), score)
    doubt = doubt_of(guesses, starts_afresh)
    if bdtrc(won - 1, won + lost, 0.5) <= _BY_CHANCE:
        return doubt is not None
    if doubt is None and (won >= lost or won + lost < _FEWEST_VOTES):
        return False

    # The ids are hashes, so these are a random sample, and the same in every run.
    asked = [photos.paths[row] for row in np.setdiff1d(changed, labelled)[:PHOTOS_ASKED]]
    if won + lost >= _FEWEST_VOTES:
        doubt = f"Of the {len(labelled)} labelled photos on which they differ, {score}."
        asked = asked if won > lost and len(labelled) < 2 * PHOTOS_ASKED else []
    raise NoGainError(str(doubt), asked if len(asked) + len(labelled) >= _FEWEST_VOTES else [])


def doubt_of(guesses: Guesses, starts_afresh: bool) -> str | None:
    """Why the pool alone shows no gain, if it does not."""
    labels, classes = guesses.labels, len(guesses.is_missing)
    counts = np.bincount(labels, minlength=classes)
    usual = np.quantile(counts, 0.5, method="lower")
    if usual < (_FEWEST_IF_LOPSIDED if dominating(counts).any() else _FEWEST_OF_A_CLASS):
        return f"Half of the classes seem to have {usual} photos or fewer, so gather more of those."

    confidence = float(softmax(guesses.old_logits).max(1).mean())
    least = _LEAST_CONFIDENCE_WITH_NAMES if guesses.named else _LEAST_CONFIDENCE
    if _above_chance(confidence, 1 / classes) < least:
        return (
            f"The old model seems right on only {confidence:.0%} of them, which is too seldom to "
            "tell whether photos that look alike share a class."
        )
    agreement = guesses.neighbourhoods.agreement(labels)
    if _above_chance(agreement, float(np.square(counts / len(labels)).sum())) < _LEAST_AGREEMENT:
        return (
            "Photos that look alike often seem to be of different classes, as when they share a "
            f"background: {1 - agreement:.0%} of neighbours get different labels."
        )
    gain = agreement - guesses.neighbourhoods.agreement(guesses.old_logits.argmax(1))
    if gain < _LEAST_GAIN:
        return "The old model's answers suit them about as well as any guess does."
    if starts_afresh and gain < _LEAST_GAIN + _LOSS_IF_MISSING * guesses.is_missing.mean():
        return (
            f"They seem to lack {guesses.is_missing.sum()} of the {classes} classes, which would "
            "lose more than the others gain, so gather photos of every class."
        )
    return None


def _above_chance(share: float, chance: float) -> float:
    return (share - chance) / max(1 - chance, 1e-9)
