"""Guessed labels as one step of a model, with a confidence that does not take them for true."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cilkit.model import lessons
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.guessing.testing import guessed_probes
from cilkit.model.history.groups import Claim, Group
from cilkit.model.state import OPEN, State, following
from cilkit.storage.inheritance import StepData

_MAPPED_COUNT = 3


def with_guesses(
    state: State,
    guesses: Guesses,
    classes: Sequence[str],
    source: StepData,
    mapped_means: Mapping[str, np.ndarray],
    words: Mapping[str, np.ndarray],
) -> State:
    """With one more step. The last two also describe some of the `classes`."""
    photos, history = guesses.photos, state.history
    *earlier, step = lessons.with_open_step(state, classes)
    steps = [*earlier, replace(step, record=replace(step.record, guessed=True))]
    mapped = [_mean_alone(name, _MAPPED_COUNT, mean) for name, mean in mapped_means.items()]
    all_words = {**history.words, OPEN: words} if words else history.words

    def taught(rows: np.ndarray) -> State:
        names = [classes[label] for label in guesses.labels[rows]]
        claims = dict(zip(photos.ids[rows].tolist(), map(_guessed, names), strict=True))
        longer = history.with_claims(
            claims, lambda ids: (photos.features[photos.ids.searchsorted(ids)], [])
        )
        groups = [*longer.groups, *mapped, *_hedges(guesses, rows, classes)]
        return following(state, replace(longer, groups=groups, words=all_words), steps)

    rows = np.flatnonzero(guesses.is_taken & ~np.isin(photos.ids, history.ids))
    whole = taught(rows)
    judge = whole.head.judge
    assert judge is not None
    judge.add_probes(guessed_probes(whole, guesses, classes, rows, taught))
    # The photos in memory gave rise to the guesses, which would give them away in a test.
    whole = replace(whole, recent=state.recent[:0], held_out=None, uncalibrated=0)
    return lessons.end_step(replace(whole, open_checksum=int(source.fingerprint, 16)), source)[0]


def _guessed(name: str) -> tuple[Claim]:
    return (Claim(OPEN, name, is_guess=True),)


def _mean_alone(name: str, count: int, mean: np.ndarray) -> Group:
    no_ids, no_spread = np.zeros(0, np.int64), np.zeros((0, len(mean)))
    return Group.of_sums(_guessed(name), count, no_ids, mean, None, no_spread)


def _hedges(guesses: Guesses, rows: np.ndarray, classes: Sequence[str]) -> list[Group]:
    """A second mean for each class, in which these photos count by the opinions of them.

    Where a whole group of look-alikes was guessed wrongly, that keeps some of what was known.
    """
    if guesses.opinions is None:
        return []
    labels, counts = np.unique(guesses.labels[rows], return_counts=True)
    weights = guesses.opinions[rows][:, labels] + 1e-9
    means = (weights / weights.sum(0)).T @ guesses.photos.features[rows]
    names = [classes[label] for label in labels]
    return list(map(_mean_alone, names, counts.tolist(), means))
