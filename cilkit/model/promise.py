"""The line between sure answers and those for a person, and when it stops being true.

bounds.py finds the line. It was measured on one model's answers, so it holds for no other.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cilkit.model.statistics import unit
from cilkit.storage.manifest import ModelRecord

if TYPE_CHECKING:
    from cilkit.model.head import Head
    from cilkit.model.state import State

log = logging.getLogger(__name__)

LAPSED = (
    "The promised error rate has lapsed: the model has changed since it was measured, so no answer "
    "is marked sure. Run cilkit calibrate again, on photos that it has not learnt."
)
_TRIAL_VECTORS = 16
_ROUNDING = 1e-3  # as a share of the answers' size


@dataclass(frozen=True)
class Term:
    """One thing that is promised, with what the check photos showed of it."""

    passed_as: int | None  # the class of `--max-pass`, or None for `--max-error`
    limit: float
    bound: float  # the true share is below this, which is within the limit
    observed: float
    bursts: float  # how many stand behind it

    def in_words(self, classes: Sequence[str]) -> str:
        share = f"at most {100 * self.limit:g}% of"
        if self.passed_as is None:
            return f"{share} the sure answers are wrong"
        return f"{share} the other photos are surely called {classes[self.passed_as]!r}"


@dataclass(frozen=True)
class Promise:
    """Classes go by their positions, so that a rename changes nothing here."""

    lines: list[float]  # for each class, the least confidence of a sure answer
    familiarity: float | None  # and the least familiarity, if that counts
    terms: list[Term]
    sure_share: float  # of the check photos
    images: int
    bursts: int
    found: Promise | None = None  # for objects that the model finds, by their confidence alone

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Promise:
        found = cls.from_json(stored["found"]) if stored.get("found") else None
        terms = [Term(**term) for term in stored["terms"]]
        return cls(**{**stored, "terms": terms, "found": found})

    def is_sure(
        self, predicted: np.ndarray, confidences: np.ndarray, familiarity: np.ndarray
    ) -> np.ndarray:
        """In single precision, as an exported graph compares them."""
        least = np.float32(-np.inf if self.familiarity is None else self.familiarity)
        lines = np.array(self.lines, np.float32)[predicted]
        return (confidences.astype(np.float32) >= lines) & (familiarity.astype(np.float32) >= least)

    def in_words(self, classes: Sequence[str]) -> str:
        return ", and ".join(term.in_words(classes) for term in self.terms)

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """What `calibrate --json` adds. `bound` is that of `--max-error`, or else the highest."""
        of_error = [term.bound for term in self.terms if term.passed_as is None]
        terms = [
            {
                **asdict(term),
                "passed_as": None if term.passed_as is None else classes[term.passed_as],
            }
            for term in self.terms
        ]
        return {
            **asdict(self),
            "bound": max(of_error or [term.bound for term in self.terms]),
            "terms": terms,
            "lines": dict(zip(classes, self.lines, strict=True)),
            "found": self.found.summary(classes) if self.found else None,
        }


@dataclass(frozen=True, eq=False)
class Pledge:
    """A promise, with the model that it was measured on. An empty one has lapsed."""

    promise: Promise | None = None
    head: Head | None = None
    lessons: object = None

    @classmethod
    def of(cls, promise: Promise, state: State) -> Pledge:
        return cls(promise, state.head, _lessons_of(state, promise))

    def holds_for(self, state: State) -> bool:
        """It asks the heads themselves, so no way of changing one can be overlooked."""
        if self.head is None or self.lessons != _lessons_of(state, self.promise):
            return False
        if state.head is self.head:
            return True
        shape = (_TRIAL_VECTORS, state.recent.features.shape[1])
        trial = unit(np.random.default_rng(0).normal(size=shape)).astype(np.float32)
        for then, now in zip(self.head.answer(trial), state.head.answer(trial), strict=True):
            size = np.abs(then[np.isfinite(then)]).max(initial=0)
            if not np.allclose(then, now, rtol=0, atol=_ROUNDING * size):
                return False
        return True


def _lessons_of(state: State, promise: Promise | None) -> object:
    """What a rename, or a lesson of photos that it has already, leaves as it is."""
    records = [step.record for step in state.steps]
    taught = [record for record in records if record.images != 0 or record.described]
    if promise and promise.found:  # a step of empty scenes changes what is found
        taught = records
    lessons = [(record.marks, record.images) for record in taught]
    return len(state.classes), len(state.head.ruled_out), lessons


def carried_over(after: State, *before: State) -> State:
    """The changed model, with an earlier one's promise if that is still true of it."""
    pledges = [state.pledge for state in (after, *before) if state.pledge]
    for pledge in pledges:
        if pledge.holds_for(after):
            return replace(after, pledge=pledge)
    if any(pledge.promise for pledge in pledges):
        log.warning(LAPSED)
    return replace(after, pledge=Pledge()) if pledges else after


def lapses_from(parents: Iterable[ModelRecord | None]) -> bool:
    """For a stage that trains a new model from these: whether one of them ever had a promise."""
    models = [model for model in parents if model]
    if any(model.promise for model in models):
        log.warning(LAPSED)
    return any(model.promise or model.promise_lapsed for model in models)
