"""Renaming, joining and removing a model's classes."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from cilkit.data.names import checked_name, nfc
from cilkit.errors import InputError, listing, unknown
from cilkit.model.history.groups import SEALED
from cilkit.model.history.history import History
from cilkit.model.rejections import before_joining
from cilkit.model.state import State, following
from cilkit.storage.inheritance import data_after_editing, data_after_losing_steps
from cilkit.storage.steps import Step

log = logging.getLogger(__name__)


def new_names_of(
    classes: list[str], rename: Mapping[str, str], remove: Iterable[str], join: Mapping[str, str]
) -> dict[str, str]:
    """For each class that stays or is joined to another, its name from now on.

    All take the names that the model has now, so two classes can swap theirs.
    """
    renamed = {nfc(old): checked_name(new) for old, new in rename.items()}
    joined = {nfc(source): nfc(target) for source, target in join.items()}
    removed = {nfc(name) for name in remove}
    if others := sorted({*renamed, *removed, *joined, *joined.values()}.difference(classes)):
        raise unknown("class", others[0], classes)
    if both := sorted(removed.intersection(renamed)):
        raise InputError(f"{listing(both)} would be both renamed and removed. Choose one.")
    if both := sorted({*renamed, *removed}.intersection(joined)):
        raise InputError(f"{listing(both)} would be joined, and renamed or removed. Choose one.")
    if gone := sorted({*removed, *joined}.intersection(joined.values())):
        raise InputError(
            f"No class can be joined to {listing(gone)}, which would not stay. Join each to the "
            "class that does."
        )
    names = {name: renamed.get(name, name) for name in classes if name not in removed}
    if not names:
        raise InputError("That would remove every class. To erase a model, delete its folder.")
    staying = Counter(new for old, new in names.items() if old not in joined)
    if clashes := [name for name, count in staying.items() if count > 1]:
        raise InputError(
            f"Two classes would be called {listing(clashes)}. Choose another name, or make them "
            "one with --join."
        )
    return names | {source: names[target] for source, target in joined.items()}


def edit(state: State, new_names: Mapping[str, str]) -> State:
    """`new_names` has a name for each class that stays. No step may be open.

    Classes that get one name are joined, in the place of the first of them.
    """
    has_joins = len(set(new_names.values())) < len(new_names)
    if has_joins and not state.head.can_join:
        raise InputError(
            f"The model's head, {state.head.name}, is no sum of statistics, so two of its classes "
            "cannot be made one exactly. Remove one, or map both names to one in your own program."
        )
    removed = {name: label for label, name in enumerate(state.classes) if name not in new_names}
    left = _without(state, removed) if removed else state
    edited = _renamed(before_joining(left, new_names), new_names)
    data = data_after_editing(state.data, new_names)
    data = data_after_losing_steps(data, state.steps, edited.steps)
    changed = max(1, len(state.recent)) if removed or has_joins else state.uncalibrated
    return replace(edited, data=data, uncalibrated=changed)


def _without(state: State, removed: Mapping[str, int]) -> State:
    history = state.history
    gone = [group for group in history.groups if group.label in removed]
    left = history.with_groups([group for group in history.groups if group.label not in removed])
    if any(g.shares_spread and g.pool in left.pools and g.holder.step != SEALED for g in gone):
        raise InputError(
            f"{listing(removed)} came in a large step of an earlier release, which kept one spread "
            "for all its classes, so no class can leave it exactly. If you have the class's "
            "photos, take them out with undo --data. Else undo the whole step, or accept that a "
            "trace stays: write a copy with history --seal, and remove the class from that."
        )
    sealed = [name for step in state.steps if not step.record.undoable for name in step.taught]
    if traces := [name for name in removed if name in sealed]:
        log.warning(
            "No history holds what %s taught the model. It will never answer so again, but a trace "
            "stays in what its classes share.",
            listing(traces),
        )
    left = left.with_each_claim(lambda claim: None if claim.label in removed else claim)
    left = replace(
        left, undone=left.undone.without_class(removed, np.setdiff1d(history.ids, left.ids))
    )
    left, marking = left.without_counterexamples({i for g in gone for i in g.ids.tolist()})
    # A step also changes if it only brought those photos again, or before they were moved.
    changed = marking | {claim.step for group in gone for claim in group.claims}
    changed |= {c.step for group in history.groups for c in group.claims if c.label in removed}
    steps = [_step_without(step, removed, step.record.id in changed) for step in state.steps]
    if history.width and not history.is_blank:
        return following(state, left.tidied(), steps, afresh=True)
    staying = [label for label, name in enumerate(state.classes) if name not in removed]
    return _with_head_cut_down(replace(state, head=state.head.copy(), steps=steps), left, staying)


def _renamed(state: State, new_names: Mapping[str, str]) -> State:
    classes = state.classes
    head = state.head.copy()
    label_of: dict[str, int] = {}
    for label, name in enumerate(classes):
        if (first := label_of.setdefault(new_names[name], label)) != label:
            head.join(label, first)
    staying = {classes[label] for label in label_of.values()}
    steps = [_step_renamed(step, new_names, staying) for step in state.steps]
    history = state.history.with_each_claim(
        lambda claim: claim._replace(label=new_names.get(claim.label, claim.label))
    )
    history = replace(history, undone=history.undone.renamed(new_names))
    renamed = replace(state, head=head, steps=steps, past=history)
    if len(staying) == len(classes):
        return renamed
    joined = _with_head_cut_down(renamed, history, list(label_of.values()))
    return following(joined, history.tidied()) if history.width and not history.is_blank else joined


def _with_head_cut_down(state: State, history: History, labels: list[int]) -> State:
    """`state` has its own copy of the head, and already the steps of the classes that stay."""
    state.head.keep(np.array(labels))
    if history.is_blank:
        history = replace(History.starting_from(state.head, state.classes), scenes=history.scenes)
    return replace(state, past=history)


def _step_without(step: Step, removed: Mapping[str, int], has_changed: bool) -> Step:
    record = step.record
    if record.per_class is None:  # any class may have had photos in it
        lost = list(removed.values())
        record = replace(record, images=None)
    else:
        lost = [removed[name] for name in step.taught if name in removed]
        record = record.with_counts({n: c for n, c in record.per_class.items() if n not in removed})
    if ruled_out := removed.keys() & record.ruled_out:
        left = {name: n for name, n in record.ruled_out.items() if name not in ruled_out}
        record = replace(record, ruled_out=left)
    if lost or has_changed or ruled_out:
        record = record.corrected(sorted(lost))
    record = replace(record, described=[name for name in record.described if name not in removed])
    return replace(step, classes=[n for n in step.classes if n not in removed], record=record)


def _step_renamed(step: Step, new_names: Mapping[str, str], staying: Collection[str]) -> Step:
    """`staying` are the classes that keep a place."""
    record = step.record
    if record.per_class is not None:
        counts: Counter[str] = Counter()
        for name, count in record.per_class.items():
            counts[new_names.get(name, name)] += count
        record = record.with_counts(counts)
    ruled_out: Counter[str] = Counter()
    for name, count in record.ruled_out.items():
        ruled_out[new_names.get(name, name)] += count
    record = replace(record, ruled_out=dict(ruled_out))
    described = list(dict.fromkeys(new_names[name] for name in record.described))
    classes = [new_names[name] for name in step.classes if name in staying]
    return replace(step, classes=classes, record=replace(record, described=described))
