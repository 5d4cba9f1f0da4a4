"""Photos of which a person has said what they are not, each with the step that brought it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cilkit.data.samples import NO_ID
from cilkit.model.history.groups import SEALED, Claim
from cilkit.model.ruled_out import PREFIX, RuledOut
from cilkit.model.statistics import unit
from cilkit.storage.steps import StepRecord

_NO_CLASS = ""  # no class has this name
_SAME_PHOTO = 0.995  # the cosine of its features on two machines, which round differently


@dataclass(frozen=True, eq=False)
class Counterexample:
    step: str
    photo: int  # `NO_ID` if it comes from a model with no history
    features: np.ndarray
    classes: frozenset[str]  # it is of none of these
    is_unknown: bool  # those were all the classes that the model had


def from_head(ruled_out: RuledOut, classes: Sequence[str]) -> list[Counterexample]:
    """Those of a model that has kept no history."""
    rows = zip(ruled_out.features, ruled_out.classes, ruled_out.is_unknown.tolist(), strict=True)
    return [
        Counterexample(SEALED, NO_ID, features, _names(is_ruled_out, classes), is_unknown)
        for features, is_ruled_out, is_unknown in rows
    ]


def for_head(examples: Sequence[Counterexample], classes: Sequence[str]) -> RuledOut:
    if not examples:
        return RuledOut.none()
    row_of = cache(lambda names: np.array([name in names for name in classes], bool))
    return RuledOut(
        np.stack([example.features for example in examples]),
        np.stack([row_of(example.classes) for example in examples]),
        np.array([example.is_unknown for example in examples]),
    )


def with_each_claim(
    examples: Iterable[Counterexample], change: Callable[[Claim], Claim | None]
) -> list[Counterexample]:
    """As `History.with_each_claim`. One that no longer rules anything out is gone."""

    @cache
    def changed(step: str, classes: frozenset[str]) -> tuple[Claim | None, frozenset[str]]:
        claims = filter(None, (change(Claim(step, name)) for name in classes))
        return change(Claim(step, _NO_CLASS)), frozenset(claim.label for claim in claims)

    left = []
    for example in examples:
        claim, classes = changed(example.step, example.classes)
        if claim and (classes or example.is_unknown):
            left.append(replace(example, step=claim.step, classes=classes))
    return left


def among(examples: Iterable[Counterexample], classes: Iterable[str]) -> list[Counterexample]:
    """Nothing stays of a class that is gone: one that later takes its name may be another."""
    known = {*classes, _NO_CLASS}
    return with_each_claim(examples, lambda claim: claim if claim.label in known else None)


def merged(
    ours: Sequence[Counterexample], theirs: Sequence[Counterexample]
) -> list[Counterexample]:
    """Those of a sealed ancestor, which both have, count once."""

    def content(example: Counterexample) -> tuple[object, ...]:
        return example.step, example.features.tobytes(), example.classes, example.is_unknown

    return list({content(example): example for example in [*ours, *theirs]}.values())


def recognised(
    examples: Sequence[Counterexample], ids: Sequence[int], features: np.ndarray
) -> list[Counterexample]:
    """Those that have no hash get that of any of these photos which has their features."""
    directions = unit(features)

    def with_hash(example: Counterexample) -> Counterexample:
        if example.photo != NO_ID or not ids:
            return example
        cosines = directions @ unit(example.features)
        is_same = cosines.max() > _SAME_PHOTO
        return replace(example, photo=ids[cosines.argmax()]) if is_same else example

    return list(map(with_hash, examples))


def counted_in(record: StepRecord, examples: Iterable[Counterexample]) -> StepRecord:
    """The record with the numbers of those that its step brought."""
    own = [example for example in examples if example.step == record.id]
    unknown = sum(example.is_unknown for example in own)
    ruled_out = Counter(name for each in own if not each.is_unknown for name in each.classes)
    if (unknown, ruled_out) == (record.unknown, record.ruled_out):
        return record
    return replace(record, unknown=unknown, ruled_out=dict(ruled_out))


def arrays_of(examples: Sequence[Counterexample], classes: Sequence[str]) -> dict[str, np.ndarray]:
    """For the history's index."""
    if not examples:
        return {}
    steps = "\n".join(example.step for example in examples)
    columns = {
        **vars(for_head(examples, classes)),
        "photos": np.array([example.photo for example in examples], np.int64),
        "steps": np.frombuffer(steps.encode(), np.uint8),
    }
    return {PREFIX + name: column for name, column in columns.items()}


def stored_in(index: Mapping[str, np.ndarray], classes: Sequence[str]) -> list[Counterexample]:
    examples = from_head(RuledOut.stored_in(index), classes)
    if not examples:
        return []
    steps = index[f"{PREFIX}steps"].tobytes().decode().split("\n")
    rows = zip(examples, steps, index[f"{PREFIX}photos"].tolist(), strict=True)
    return [replace(example, step=step, photo=photo) for example, step, photo in rows]


def _names(is_chosen: np.ndarray, classes: Sequence[str]) -> frozenset[str]:
    return frozenset(classes[label] for label in np.flatnonzero(is_chosen).tolist())
