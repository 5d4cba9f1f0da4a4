"""Guessed labels as one step of a model, with a confidence that does not take them for true."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cilkit.model import lessons
from cilkit.model.cosine.head import Cosine
from cilkit.model.cosine.probes import TEMPERATURES, Probes
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.history.groups import Claim, Group
from cilkit.model.predictions import softmax
from cilkit.model.recent import Recent
from cilkit.model.state import OPEN, State, following
from cilkit.model.statistics import Parts, Statistics
from cilkit.storage.inheritance import StepData

_MAPPED_COUNT = 3
_MOST_PROBES = 1000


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
    rows = np.flatnonzero(guesses.is_taken & ~np.isin(photos.ids, history.ids))
    names = [classes[label] for label in guesses.labels[rows]]
    claims = dict(zip(photos.ids[rows].tolist(), map(_guessed, names), strict=True))
    history = history.with_claims(
        claims, lambda ids: (photos.features[photos.ids.searchsorted(ids)], [])
    )
    no_ids, no_spread = photos.ids[:0], photos.features[:0]
    mapped = [
        Group.of_sums(_guessed(name), _MAPPED_COUNT, no_ids, mean, None, no_spread)
        for name, mean in mapped_means.items()
    ]
    all_words = {**history.words, OPEN: words} if words else history.words
    history = replace(history, groups=[*history.groups, *mapped], words=all_words)

    *earlier, step = lessons.with_open_step(state, classes)
    step = replace(step, record=replace(step.record, guessed=True))
    taught = following(state, history, [*earlier, step])
    judge = taught.head.judge
    assert judge is not None
    judge.add_probes(_probes(judge, guesses))
    # The photos in memory gave rise to the guesses, which would give them away in a test.
    taught = replace(taught, recent=state.recent[:0], held_out=None, uncalibrated=0)
    return lessons.end_step(replace(taught, open_checksum=int(source.fingerprint, 16)), source)[0]


def _guessed(name: str) -> tuple[Claim]:
    return (Claim(OPEN, name, is_guess=True),)


def _probes(head: Cosine, guesses: Guesses) -> Probes:
    """Guesses that are held out and confirmed may be wrong all the same. So they give the scores,
    and signs in the pool say how many count as missed."""
    rows = np.flatnonzero(guesses.is_taken)[:_MOST_PROBES]
    photos, labels = guesses.photos, guesses.labels[rows]
    features = photos.features[rows]
    empty = Statistics.empty(head.statistics.width, len(head.statistics.counts))
    whole = Cosine(
        empty.plus(Parts.of_samples(features, labels)), head.coarse_width, head.constants
    )
    recent = Recent.of(photos.ids[rows].tolist(), features, [None] * len(rows))
    held = whole.held_out(recent.labelled(labels))
    probes = Probes.of(held, int(head.statistics.counts.sum()))
    # No score shows that a whole class is amiss, so such misses set no temperature.
    is_lost = _spread_evenly(np.full(len(probes), guesses.share_lost))
    is_missed = _spread_evenly(_doubts(probes.top_scores, guesses.share_wrong))
    answers = np.where(is_lost | is_missed, -1, probes.labels)
    probes = replace(probes, answers=answers, is_guessed=np.ones(len(probes), bool))
    return probes.relabelled(probes.labels, is_moved=is_lost)


def _doubts(top_scores: np.ndarray, error: float) -> np.ndarray:
    """The chance that each answer is wrong, at the temperature at which that share of them is."""
    doubts = (1 - softmax(top_scores / temperature)[:, 0] for temperature in TEMPERATURES)
    return min(doubts, key=lambda doubt: abs(doubt.sum() - error * len(doubt)))


def _spread_evenly(chances: np.ndarray) -> np.ndarray:
    """A draw with these chances and no luck: of any run of alike chances, their share comes up."""
    order = np.argsort(chances, kind="stable")
    is_drawn = np.zeros(len(chances), bool)
    is_drawn[order] = np.diff(chances[order].cumsum().round(), prepend=0) > 0
    return is_drawn
