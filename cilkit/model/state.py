"""A model at one moment, and how its head and its steps come to agree with its history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cilkit.errors import InputError
from cilkit.model.calibration import warn_if_probes_at_chance
from cilkit.model.cosine.held_out import HeldOut
from cilkit.model.head import Head, Totals
from cilkit.model.history import counterexamples
from cilkit.model.history.hedges import with_hedges_following
from cilkit.model.history.history import History
from cilkit.model.history.lineage import Lineage
from cilkit.model.promise import Pledge, Promise
from cilkit.model.recent import Recent
from cilkit.model.statistics import Statistics
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import Step, next_number

OPEN = "open"  # the last step's id, while it is still taking photos
EARLIER_PROBES = 300  # so many photos of earlier steps are scored again, where that can be done
OTHER_WAYS = "Go back to an earlier version, or drop a whole class with classes --remove."
_LEAST_SCATTER_LEFT = 1e-3  # by a subtraction, beyond which its rounding errors would show


@dataclass(frozen=True, eq=False)
class State:
    """It never changes. So a reader needs no lock, and a change that fails has changed nothing."""

    head: Head
    steps: Sequence[Step]
    data: DataRecord
    past: History | Callable[[], History]  # a model that only answers never reads it
    recent: Recent
    uncalibrated: int = 0  # how many photos have come, gone or moved since it was calibrated
    held_out: HeldOut | None = None  # what the recent photos scored then
    open_checksum: int = 0  # of all that the open step has brought
    before_step: tuple[Head, list[str]] | None = None  # its head and classes before the open step
    pledge: Pledge | None = None  # from `calibrate`

    @cached_property
    def promise(self) -> Promise | None:
        """Unless it has lapsed."""
        return self.pledge.promise if self.pledge and self.pledge.holds_for(self) else None

    @cached_property
    def classes(self) -> list[str]:
        return [name for step in self.steps for name in step.classes]

    @property
    def history(self) -> History:
        return self.past() if callable(self.past) else self.past

    @property
    def lineage(self) -> Lineage:
        return Lineage(self.steps, self.data.undone)

    @property
    def has_open_step(self) -> bool:
        return bool(self.steps) and self.steps[-1].record.id == OPEN

    @property
    def extra_frames(self) -> np.ndarray:
        """For each class, how many of its photos do not count once a recorded burst is one."""
        extra: dict[str, int] = defaultdict(int)
        for record in (step.record for step in self.steps if step.record.is_burst):
            for name, frames in (record.per_class or {}).items():
                extra[name] += max(frames - 1, 0)
        return np.array([extra[name] for name in self.classes], np.int64)

    def labels(self, names: Sequence[str]) -> np.ndarray:
        label_of = {name: label for label, name in enumerate(self.classes)}
        return np.array([label_of[name] for name in names], np.int64)


def check_can_undo(state: State) -> None:
    if not state.head.can_undo or not state.history.width:
        raise InputError(
            f"What this model learnt is mixed into its {state.head.name} head or its trained "
            f"network, so no photo can be taken out exactly. {OTHER_WAYS}"
        )


def following(
    state: State, history: History, steps: Sequence[Step] | None = None, afresh: bool = False
) -> State:
    """The state whose statistics, words, classes and steps are those of this history.

    `steps` replaces the state's own. With `afresh`, nothing is subtracted from the earlier totals.
    """
    if history.counterexamples:
        history = _with_counterexamples_among_classes(history)
    history = with_hedges_following(state.history, history)
    steps = _steps_as_in(history, state.steps if steps is None else steps, state)
    listed = {step.record.id for step in steps}
    repeats = {key: record for key, record in history.repeats.items() if key not in listed}
    history = replace(history, repeats=repeats)
    classes = [name for step in steps for name in step.classes]
    label_of = {name: label for label, name in enumerate(classes)}
    label_before = {name: label for label, name in enumerate(state.classes)}

    statistics = None if afresh else _updated_statistics(state, history, classes)
    statistics = statistics or history.statistics(classes)
    totals = Totals(
        classes=classes,
        places=np.array([label_before.get(name, -1) for name in classes], np.int64),
        statistics=statistics,
        words={label_of[n]: row for rows in history.words.values() for n, row in rows.items()},
        views={
            label_of[group.label]: group.vectors.rows[1]
            for group in history.groups
            if group.has_view and statistics.counts[label_of[group.label]] == 1
        },
        steps=steps,
        history=history,
    )
    head = state.head.copy()
    head.follow(totals)
    return replace(state, head=head, steps=steps, past=history)


def calibrated(state: State) -> State:
    """With a confidence that suits what it knows now."""
    if not state.uncalibrated:
        return state
    head = state.head.copy()
    recent = photos_at_hand(state)
    held_out = head.calibrate(recent, state.classes) if state.classes else None
    return replace(state, head=head, uncalibrated=0, held_out=held_out)


def warn_if_at_chance(state: State) -> None:
    """For a calibrated state, by the photos of its open step."""
    if held := state.held_out:
        new = state.recent[state.recent.is_new]
        rows = np.isin(held.ids, new.ids)
        warn_if_probes_at_chance(held.hits[rows], held.labels[rows], new.clips_if_any)


def photos_at_hand(state: State) -> Recent:
    """Those that it holds and whose features it has, with today's labels.

    A group of one photo is that photo's features. So photos that came one at a time, in one
    process or in many, calibrate the model as if they had come at once.
    """
    history = state.history
    recent = state.recent
    room = EARLIER_PROBES - np.count_nonzero(~recent.is_new)
    if history.width and room > 0 and not history.has_guesses:  # which would give those away
        in_memory = set(recent.ids.tolist())
        singles = [g for g in history.groups if g.count == len(g.ids) == 1]
        singles = [group for group in singles if group.ids[0] not in in_memory][-room:]
        features = np.array([group.mean for group in singles], np.float32)
        ids = [group.ids[0] for group in singles]
        earlier = Recent.of(ids, features, [None] * len(ids), is_new=False)
        recent = Recent.joined([recent, earlier])
    recent = recent[~np.isin(recent.ids, history.guessed_ids)] if history.has_guesses else recent
    return recent.labelled(history.labels_of(recent.ids, state.classes))


def _with_counterexamples_among_classes(history: History) -> History:
    classes = [group.label for group in history.groups]
    classes += [name for rows in history.words.values() for name in rows]
    return replace(history, counterexamples=counterexamples.among(history.counterexamples, classes))


def _updated_statistics(state: State, history: History, classes: list[str]) -> Statistics | None:
    """The totals less the groups that went, and with those that came, where that is safe.

    The totals are sums of the very numbers that the history stores, in twice their precision. So a
    subtraction leaves no trace, unless it takes away nearly everything.
    """
    before = state.history
    statistics = state.head.statistics
    assert statistics is not None
    if before.has_guesses and sum(g.weight for g in before.groups) != statistics.counts.sum():
        return None  # they were stored when guesses had another weight
    old = {(group.vectors, group.label, group.weight): group for group in before.groups}
    new = {(group.vectors, group.label, group.weight): group for group in history.groups}
    gone = [group for key, group in old.items() if key not in new]
    came = [group for key, group in new.items() if key not in old]
    if sum(group.count for group in gone) > sum(group.count for group in history.groups):
        return None
    gone_pools = [key for key, pool in before.pools.items() if history.pools.get(key) is not pool]
    new_pools = [key for key, pool in history.pools.items() if before.pools.get(key) is not pool]

    every_class = list(dict.fromkeys([*state.classes, *classes]))
    statistics = statistics.plus(history.parts(came, new_pools, every_class))
    if gone or gone_pools:
        whole = statistics.scatter.trace()
        statistics = statistics.minus(before.parts(gone, gone_pools, every_class))
        if statistics.scatter.trace() < _LEAST_SCATTER_LEFT * whole:
            return None
    place = {name: label for label, name in enumerate(every_class[: len(statistics.counts)])}
    return statistics.reordered(np.array([place.get(name, -1) for name in classes], np.int64))


def _steps_as_in(history: History, steps: Sequence[Step], state: State) -> list[Step]:
    """The steps that are left, with today's counts, and each class under the first that has it."""
    held: dict[str, dict[str, int]] = defaultdict(dict)
    for group in history.groups:
        step_id, name, *_ = group.holder
        held[step_id][name] = held[step_id].get(name, 0) + group.photos
    for step_id in history.scenes.holding_steps:  # which may have no box
        held.setdefault(step_id, {})
    steps = _with_repeats_that_hold_photos(history, steps, held, state)
    claiming = {*held, *history.words, *(each.step for each in history.counterexamples)}
    if any(step.record.undoable and step.record.id not in claiming for step in steps):
        claiming.update(claim.step for group in history.groups for claim in group.claims)

    placed: set[str] = set()
    left = []
    for step in steps:
        record = step.record
        if not record.undoable:
            own = step.taught
        elif record.id in claiming:
            counts = held.get(record.id, {})
            described = list(history.words.get(record.id, ()))
            if counts != record.per_class or described != record.described:
                record = replace(record.with_counts(counts), described=described)
            record = counterexamples.counted_in(record, history.counterexamples)
            has = dict.fromkeys([*counts, *described])
            own = [name for name in dict.fromkeys([*step.classes, *has]) if name in has]
        else:
            continue
        new = [name for name in own if name not in placed]
        placed.update(new)
        is_same = record is step.record and new == step.classes
        left.append(step if is_same else replace(step, classes=new, record=record))

    # A step of an old format does not say which earlier classes it added to.
    all_names = [name for names in [*held.values(), *history.words.values()] for name in names]
    if strays := [name for name in dict.fromkeys(all_names) if name not in placed]:
        last = max(position for position, step in enumerate(left) if not step.record.undoable)
        left[last] = replace(left[last], classes=[*left[last].classes, *strays])
    return left


def _with_repeats_that_hold_photos(
    history: History, steps: Sequence[Step], held: dict[str, dict[str, int]], state: State
) -> list[Step]:
    """Each becomes a step like any other, with the next number. An open step stays the last."""
    steps = list(steps)
    for step_id, record in history.repeats.items():
        if step_id in held:
            number = next_number([*state.steps, *steps], state.data.undone)
            place = len(steps) - (bool(steps) and steps[-1].record.id == OPEN)
            steps.insert(place, Step([], state.head.name, record=replace(record, number=number)))
    return steps
