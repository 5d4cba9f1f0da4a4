"""The two uses of guesses: a model for another backbone, and one more step on a model's own."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cilkit.errors import InputError, listing
from cilkit.model.guessing.carrying import mapped_means
from cilkit.model.guessing.gain import check_can_replace, check_gain
from cilkit.model.guessing.guesses import Guesses, Photos, guess
from cilkit.model.guessing.step import Draft
from cilkit.model.history.undone import PICKED_OUT, Undone
from cilkit.model.state import State
from cilkit.storage.files import digest
from cilkit.storage.inheritance import StepData

log = logging.getLogger(__name__)

MOST_PHOTOS = 20_000
FEWEST_PHOTOS = 20
Words = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Guessed:
    state: State
    missing: list[str]  # the classes that the pool seems to lack
    had_asked: bool  # for the labels that came with it


def worth_reading(state: State, ids: np.ndarray) -> np.ndarray:
    """The positions of a random sample of a pool, without copies and what the user ruled out."""
    history = state.history
    barred = [*_picked_out(state).rows[:, 0], *(each.photo for each in history.counterexamples)]
    distinct, positions = np.unique(ids, return_index=True)  # hashes, so their order is random
    positions = positions[~np.isin(distinct, barred)]
    if len(positions) < FEWEST_PHOTOS:
        raise InputError(
            f"There are only {len(positions)} different unlabelled photos to learn from. Give at "
            f"least {FEWEST_PHOTOS}, and better 20 for each class."
        )
    if len(positions) > MOST_PHOTOS:
        log.info("Taking %d of the %d unlabelled photos, at random.", MOST_PHOTOS, len(positions))
    return positions[:MOST_PHOTOS]


def upgraded(
    old: State, blank: State, photos: Photos, words: Words, labels: Mapping[int, str], source: str
) -> Guessed:
    """`blank` knows no class yet. It is left to learn the photos that have `labels`, by id."""
    # The choices of how to read data stay. What says which photos were learnt does not.
    data = replace(old.data, fingerprints=[], counted=[], undone={}, skipped=[], sound_scatter=True)
    blank = replace(blank, data=data, past=replace(blank.history, undone=_picked_out(old)))

    guesses = guess(old, photos, words, {})
    check_can_replace(guesses, old.head.counts, len(labels))
    draft = _carrying_all(old, blank, guesses, words)
    verdict = check_gain(draft, _not_learnt(old, labels), starts_afresh=True)
    if labels:
        draft = _carrying_all(old, blank, guess(old, photos, words, labels), words)
    state = draft.taken(StepData.of_lesson(data, source, _fingerprint(photos)), verdict.checked)
    missing = _announce(draft.guesses, old.classes)
    if missing:
        log.warning(
            "The photos seem to lack %s. The new model keeps each, but is far less accurate on it. "
            "Add photos of them with cilkit learn.",
            listing(missing),
        )
    return Guessed(state, missing, verdict.were_asked)


def _carrying_all(old: State, blank: State, guesses: Guesses, words: Words) -> Draft:
    """A name alone would take other classes' photos, so a class with no guess gets a mean too."""
    # A class whose photos all have real labels needs a place too, until those are learnt.
    taken = np.bincount(guesses.labels[guesses.is_taken], minlength=len(old.classes))
    by_map = [name for name, count in zip(old.classes, taken, strict=True) if not count]
    means = mapped_means(guesses, old.head.statistics, old.labels(by_map)) if by_map else ()
    by_name = {name: words[name] for name in guesses.named}
    return Draft(blank, guesses, old.classes, dict(zip(by_map, means, strict=True)), by_name)


def with_unlabelled(
    state: State, before: State, photos: Photos, words: Words, source: str
) -> Guessed:
    """`before` is the model without the labels that came with the pool, which can then judge."""
    if _fingerprint(photos) in state.data.fingerprints:
        log.info("The model has learnt these very unlabelled photos already.")
        return Guessed(state, [], had_asked=False)
    known = state.history.real_names_of(photos.ids)
    draft = trial = Draft(state, guess(state, photos, words, known), state.classes)
    labels = _not_learnt(before, known) if before.classes == state.classes else {}
    if labels:
        unaided = guess(before, photos, words, before.history.real_names_of(known))
        trial = Draft(before, unaided, before.classes)
    verdict = check_gain(trial, labels, starts_afresh=False)
    if not len(draft.rows):
        return Guessed(state, [], had_asked=False)
    step = StepData.of_lesson(state.data, source, _fingerprint(photos))
    missing = _announce(draft.guesses, state.classes)
    if missing:
        log.warning("The photos seem to lack %s, which gain little or nothing.", listing(missing))
    return Guessed(draft.taken(step, verdict.checked), missing, verdict.were_asked)


def _not_learnt(state: State, labels: Mapping[int, str]) -> dict[int, str]:
    learnt = state.history.real_names_of(labels)
    return {photo: name for photo, name in labels.items() if photo not in learnt}


def _picked_out(state: State) -> Undone:
    rows = state.history.undone.rows
    return Undone(rows[rows[:, 2] == PICKED_OUT])


def _fingerprint(photos: Photos) -> str:
    return digest("unlabelled", photos.ids.tolist())


def _announce(guesses: Guesses, classes: list[str]) -> list[str]:
    """Returns the classes that are missing."""
    log.info(
        "Learning %d of %d photos under guessed labels, which differ from the old model's answer "
        "for %.0f%% of them. %d of the %d class names gave a second opinion.",
        guesses.is_taken.sum(),
        len(guesses.labels),
        100 * guesses.is_changed.mean(),
        len(guesses.named),
        len(classes),
    )
    return [classes[label] for label in np.flatnonzero(guesses.is_missing)]
