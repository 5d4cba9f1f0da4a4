"""Guessed labels as one step of a model, with a confidence that does not take them for true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cilkit.model import lessons
from cilkit.model.guessing.guesses import Guesses
from cilkit.model.guessing.mistakes import Checked, guessed_probes
from cilkit.model.guessing.rehearsal import Rehearsal
from cilkit.model.history.groups import Claim, Group
from cilkit.model.state import OPEN, State, following
from cilkit.storage.inheritance import StepData

_MAPPED_COUNT = 3


@dataclass(frozen=True, eq=False)
class Draft:
    """A step that can be rehearsed before it is taken. The last two describe some classes too."""

    state: State
    guesses: Guesses
    classes: Sequence[str]
    mapped_means: Mapping[str, np.ndarray] = field(default_factory=dict)
    words: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def rows(self) -> np.ndarray:
        """Those of the pool that it learns."""
        is_new = ~np.isin(self.guesses.photos.ids, self.state.history.ids)
        return np.flatnonzero(self.guesses.is_taken & is_new)

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return Rehearsal.of(self.guesses, self.classes, self.rows, self._taught)

    def taken(self, source: StepData, checked: Checked) -> State:
        """The state with this step."""
        whole = self._taught(self.rows)
        judge = whole.head.judge
        assert judge is not None
        judge.add_probes(guessed_probes(whole, self.guesses, self.classes, self.rehearsal, checked))
        # The photos in memory gave rise to the guesses, which would give them away in a test.
        whole = replace(whole, recent=self.state.recent[:0], held_out=None, uncalibrated=0)
        whole = replace(whole, open_checksum=int(source.fingerprint, 16))
        return lessons.end_step(whole, source)[0]

    def _taught(self, rows: np.ndarray) -> State:
        photos, history = self.guesses.photos, self.state.history
        *earlier, step = lessons.with_open_step(self.state, self.classes)
        steps = [*earlier, replace(step, record=replace(step.record, guessed=True))]

        names = [self.classes[label] for label in self.guesses.labels[rows]]
        claims = dict(zip(photos.ids[rows].tolist(), map(_guessed, names), strict=True))
        longer = history.with_claims(
            claims, lambda ids: (photos.features[photos.ids.searchsorted(ids)], [])
        )
        mapped = [
            _mean_alone(name, _MAPPED_COUNT, mean) for name, mean in self.mapped_means.items()
        ]
        groups = [*longer.groups, *mapped, *_hedges(self.guesses, rows, self.classes)]
        words = {**history.words, OPEN: self.words} if self.words else history.words
        return following(self.state, replace(longer, groups=groups, words=words), steps)


def _guessed(name: str) -> tuple[Claim]:
    return (Claim(OPEN, name, is_guess=True),)


def _mean_alone(name: str, count: int, mean: np.ndarray) -> Group:
    no_ids, no_spread = np.zeros(0, np.int64), np.zeros((0, len(mean)))
    return Group.of_sums(_guessed(name), count, no_ids, mean, None, no_spread)


def _hedges(guesses: Guesses, rows: np.ndarray, classes: Sequence[str]) -> list[Group]:
    """A second mean for each class, in which these photos count by the opinions of them.

    Where a whole group of look-alikes was guessed wrongly, that keeps some of what was known.
    """
    if not guesses.is_hedged:
        return []
    labels, counts = np.unique(guesses.labels[rows], return_counts=True)
    weights = guesses.opinions[rows][:, labels] + 1e-9
    means = (weights / weights.sum(0)).T @ guesses.photos.features[rows]
    names = [classes[label] for label in labels]
    return list(map(_mean_alone, names, counts.tolist(), means))
