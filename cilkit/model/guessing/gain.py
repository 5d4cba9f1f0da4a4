"""Whether guesses beat the old model's answers: by real labels, or else by signs that need none."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cilkit.errors import NoGainError
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.guessing.mistakes import Checked
from cilkit.model.guessing.spreading import dominating, usual_size
from cilkit.model.guessing.step import Draft
from cilkit.model.predictions import softmax

log = logging.getLogger(__name__)

PHOTOS_ASKED = 36
_FEWEST_VOTES = 8
_BY_CHANCE = 0.1

_FEWEST_OF_A_CLASS, _FEWEST_IF_LOPSIDED = 10, 15
# These four run from 0 at chance to 1.
_LEAST_CONFIDENCE, _LEAST_CONFIDENCE_WITH_NAMES = 0.5, 0.3
_LEAST_AGREEMENT, _LEAST_OLD_AGREEMENT = 0.77, 0.4
_MOST_OVERRULED = 1.5  # times the old model's mistakes. At 2, the guesses must be the worse.
_LEAST_GAIN = 0.03  # in the agreement of neighbours, which is about that in accuracy
# A rehearsal's lead is clear above this, and above so many standard errors.
_CLEAR_LEAD, _CLEAR_IN_ERRORS = 0.05, 2
_LEAST_LEAD = 0.02
_LEAD_FOR_MIXED = 1 / 3  # of the neighbours with another guess, where many guesses are wrong
_FAIR, _STRONG = 0.65, 0.85  # an old model's confidence, likewise from chance
_MOST_MISSING = 0.25
# Of a missing class's photos: if the old model stays, and if nothing of it does.
_LOSS_IF_MISSING, _LOSS_IF_MISSING_AFRESH = 0.3, 0.6


class Verdict(NamedTuple):
    were_asked: bool = False  # the labels are those that it asked for
    checked: Checked = Checked()


def check_gain(draft: Draft, labels: Mapping[int, str], starts_afresh: bool) -> Verdict:
    """Raise `NoGainError` unless there is one.

    Neither the guesses nor the old model may have seen the `labels`.
    """
    from scipy.special import bdtrc

    guesses, classes = draft.guesses, draft.classes
    photos, is_changed = guesses.photos, guesses.is_changed
    is_labelled = np.isin(photos.ids, list(labels))
    were_asked = (is_labelled & is_changed).sum() > max(is_labelled.sum() / 2, _FEWEST_VOTES - 1)
    if not were_asked:  # photos from elsewhere may be those that an imported model was trained on
        is_labelled &= ~np.isin(photos.ids, photos.from_elsewhere)
    rows = np.flatnonzero(is_labelled & is_changed)
    truth = np.array([labels[photo] for photo in photos.ids[rows].tolist()], str)
    won = int((np.array(classes)[guesses.labels[rows]] == truth).sum())
    lost = int((np.array(classes)[guesses.old_logits[rows].argmax(1)] == truth).sum())
    verdict = Verdict(bool(were_asked), Checked(won, len(rows) - won))

    doubt = doubt_of(draft, starts_afresh)
    # The ids are hashes, so these are a random sample, and the same in every run.
    asked = np.flatnonzero(is_changed & ~is_labelled)[:PHOTOS_ASKED]
    could_settle = len(asked) + len(rows) >= _FEWEST_VOTES
    if won + lost >= _FEWEST_VOTES:
        score = (
            f"Of {len(rows)} labelled photos on which they differ, the guess is right on {won}, "
            f"and the old model on {lost}."
        )
        if bdtrc(won - 1, won + lost, 0.5) <= _BY_CHANCE or (won >= lost and doubt is None):
            log.info("%s", score)
            return verdict
        doubt, could_settle = score, won > lost and len(rows) < 2 * PHOTOS_ASKED
    if doubt is not None:
        raise NoGainError(doubt, [photos.paths[row] for row in asked] if could_settle else [])
    return verdict


def check_can_replace(guesses: Guesses, learnt: np.ndarray | None, labelled: int) -> None:
    """Guesses may beat a fair model on the pool itself, and yet be too few to beat it elsewhere.

    `learnt` counts the old model's photos by class. An imported one has none to count.
    """
    confidence = float(softmax(guesses.old_logits).max(1).mean())
    is_fair = _above_chance(confidence, 1 / len(guesses.is_missing)) > _FAIR
    if learnt is not None and is_fair and learnt.sum() > len(guesses.labels) + labelled:
        raise NoGainError(
            f"The old model does well with the {learnt.sum():,} photos that it has learnt, and "
            f"{len(guesses.labels):,} guesses cannot replace those. Gather more photos than that."
        )
    usual = usual_size(guesses.labels, len(guesses.support))
    is_counted = learnt is not None and learnt.all()
    if not is_counted and is_fair and usual < _FEWEST_OF_A_CLASS:
        raise NoGainError(
            "The old model does well, and half of the classes seem to have under "
            f"{_FEWEST_OF_A_CLASS} photos, which cannot replace it. Gather more of those."
        )


def doubt_of(draft: Draft, starts_afresh: bool) -> str | None:
    """Why the pool alone shows no gain, if it does not."""
    guesses, classes = draft.guesses, len(draft.classes)
    doubt = _doubt_of_neighbours(guesses, starts_afresh)
    if doubt and not guesses.named:
        return doubt
    lead, error = draft.rehearsal.lead_over(guesses.old_logits.argmax(1))
    # Names that fit owe nothing to the neighbours, so with them a clear lead will do.
    is_clear = lead > max(_CLEAR_LEAD, _CLEAR_IN_ERRORS * error)
    speaks_for_most = len(np.unique(draft.rehearsal.labels)) > classes / 2
    if doubt and not (is_clear and speaks_for_most):
        return doubt
    old_agreement, agreement = guesses.agreements
    if not doubt and lead < max(_LEAST_LEAD, _LEAD_FOR_MIXED * (1 - agreement)):
        return "A model of the guesses repeats them hardly better than the old model does."

    gain = lead if doubt else agreement - old_agreement
    missing = guesses.is_missing.mean()
    loss = missing * (_LOSS_IF_MISSING_AFRESH if starts_afresh else _LOSS_IF_MISSING)
    if missing > _MOST_MISSING or gain < _LEAST_GAIN + loss or lead < _LEAST_LEAD + loss:
        return (
            f"They seem to lack {guesses.is_missing.sum()} of the {classes} classes, which would "
            "lose more than the others gain, so gather photos of every class."
        )
    if guesses.has_many_unclaimed:
        return (
            "Several classes would get only photos that the old model takes for others, as when "
            "the folder lacks them, so gather photos of every class."
        )
    return None


def _doubt_of_neighbours(guesses: Guesses, starts_afresh: bool) -> str | None:
    """Why photos that look alike cannot be trusted to correct the old model, if they cannot."""
    labels, classes = guesses.labels, len(guesses.is_missing)
    counts = np.bincount(labels, minlength=classes)
    fewest = _FEWEST_IF_LOPSIDED if dominating(counts).any() else _FEWEST_OF_A_CLASS
    if usual_size(labels, classes) < fewest:
        return f"Half of the classes seem to have under {fewest} photos, so gather more of those."

    confidence = float(softmax(guesses.old_logits).max(1).mean())
    least = _LEAST_CONFIDENCE_WITH_NAMES if guesses.named else _LEAST_CONFIDENCE
    if _above_chance(confidence, 1 / classes) < least:
        return (
            f"The old model seems right on only {confidence:.0%} of them, which is too seldom to "
            "tell whether photos that look alike share a class."
        )
    old_agreement, agreement = guesses.agreements
    chance = float(np.square(counts / len(labels)).sum())
    if (
        _above_chance(agreement, chance) < _LEAST_AGREEMENT
        or _above_chance(old_agreement, 1 / classes) < _LEAST_OLD_AGREEMENT
    ):
        return (
            "Photos that look alike often seem to be of different classes, as when they share a "
            f"background: the old model gives {1 - old_agreement:.0%} of neighbours another label."
        )
    overruled = 1 - guesses.is_backed.mean()
    if overruled > _MOST_OVERRULED * (1 - confidence) + _LEAST_GAIN:
        return (
            f"The guesses overrule the old model on {overruled:.0%} of them, where it expects to "
            f"be wrong on {1 - confidence:.0%}."
        )
    if agreement - old_agreement < _LEAST_GAIN:
        return "The old model's answers suit them about as well as any guess does."
    if starts_afresh and _above_chance(confidence, 1 / classes) > _STRONG:
        return f"The old model seems right on {confidence:.0%} of them, which leaves little to win."
    return None


def _above_chance(share: float, chance: float) -> float:
    return (share - chance) / max(1 - chance, 1e-9)
