"""Joining models that were learnt apart, as if one had seen all their photos."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import permutations
from pathlib import Path

from cilkit.data.checking import warn_of_lookalikes
from cilkit.errors import InputError, listing
from cilkit.model import overlap
from cilkit.model.history.groups import SEALED
from cilkit.model.history.history import History
from cilkit.model.history.lineage import in_one_sequence, marks_of
from cilkit.model.history.merging import merged_history
from cilkit.model.history.undone import PICKED_OUT, Photo
from cilkit.model.overlap import Member
from cilkit.model.state import State, following
from cilkit.storage.inheritance import data_after_losing_steps, data_after_merging
from cilkit.storage.steps import Step, next_record, sealed

log = logging.getLogger(__name__)


def merge(members: Sequence[Member]) -> State:
    """They must have one backbone, and no open step. The first one's settings apply."""
    first, *others = members
    for member in members:
        member.state.head.check_can_merge(member.name)
    for other in others:
        _check_heads_match(first, other)
    warn_of_lookalikes((name for member in members for name in member.state.classes), "classes")
    overlap.align_names(members)
    histories = [member.state.history for member in members]
    is_by_step = all(h.width for h in histories) and not all(h.is_blank for h in histories)
    merged = _by_step(members) if is_by_step else _by_model(members)
    # Otherwise the next step would drop a history that only a later model brought.
    keeps_history = first.state.data.keeps_history or not merged.history.is_blank
    data = replace(merged.data, keeps_history=keeps_history)
    return replace(merged, data=data, uncalibrated=max(1, len(merged.recent)))


def _by_step(members: Sequence[Member]) -> State:
    """Each step can then still be undone."""
    first = members[0].state
    overlap.check_names_agree(members)
    kept = overlap.counted_once(members)
    steps = in_one_sequence(first.lineage, kept)
    # A repeat has the number that the next step then took.
    repeats = [record for m in members for record in m.state.history.repeats.values()]
    records = sorted([*repeats, *(step.record for step in steps)], key=lambda each: each.number)
    step_ids = [record.id for record in records]
    histories = list(map(_only, [_split_where_shared(member, members) for member in members], kept))
    overlap.check_boxes_agree(members, histories)
    history = reduce(lambda one, other: merged_history(one, other, step_ids), histories)
    overlap.warn_of_common_photos(members, history)

    data = data_after_merging([(member.state.data, member.state.classes) for member in members])
    numbers = {step.record.id: step.record.number for step in first.steps}
    undone = {step_id: numbers.get(step_id, number) for step_id, number in data.undone.items()}
    pooled = reduce(_with_head_of, members[1:], first)  # for the confidence
    pooled = replace(pooled, data=replace(data, undone=undone))
    merged = following(pooled, _without_revived(history, members).tidied(), steps, afresh=True)
    return replace(merged, data=data_after_losing_steps(merged.data, steps, merged.steps))


def _by_model(members: Sequence[Member]) -> State:
    """A model that another holds whole, such as its ancestor, is left out."""
    for member in members:
        state = member.state
        if any(step.record.undoable for step in state.steps):
            log.warning("The steps of %s cannot be undone after this merge.", member.name)
        steps = list(map(sealed, state.steps))
        member.state = replace(state, steps=steps, past=state.history.photos_alone())
    kept = overlap.counted_once(members)
    members = [member for member, steps in zip(members, kept, strict=True) if steps]
    merged = reduce(_with_head_of, members[1:], members[0].state)
    history = History(0, [group for member in members for group in member.state.history.groups])
    overlap.warn_of_common_photos(members, history)
    if history.is_blank:
        history = History.starting_from(merged.head, merged.classes)
    for member in members:
        history = replace(history, scenes=history.scenes.merged(member.state.history.scenes, tuple))
    data = data_after_merging([(member.state.data, member.state.classes) for member in members])
    return replace(merged, data=data, past=history.tidied())


def _split_where_shared(member: Member, members: Sequence[Member]) -> History:
    """Photos that it has just learnt can still leave a sum that overlaps another model's."""
    history, recent = member.state.history, member.state.recent
    row_of = {photo: row for row, photo in enumerate(recent.ids.tolist())}
    at_hand = [p for g, photos in history.find(row_of).items() if not g.has_view for p in photos]
    for other in members:
        if other is not member:
            found = other.state.history.find(at_hand)
            owners = {photo: group for group, photos in found.items() for photo in photos}
            history = history.split(
                owners, lambda ids: (recent.features[[row_of[photo] for photo in ids]], [])
            )
    return history


def _only(history: History, steps: Sequence[Step]) -> History:
    counting = {step.record.id if step.record.undoable else SEALED for step in steps}
    counting.update(history.repeats)
    return history.with_each_claim(lambda claim: claim if claim.step in counting else None)


def _without_revived(history: History, members: Sequence[Member]) -> History:
    """A photo that one model has picked out, or removed with its class, stays out."""
    picked: set[int] = set()
    for member, other in permutations(members, 2):
        if _corrections_of(member.state) <= _corrections_of(other.state):
            continue  # the other knows of it, so any such photo that it has was learnt again
        own = member.state.history
        names = other.state.history.names_of(own.undone.rows[:, 0])
        steps = own.undone.steps_of([Photo(*pair) for pair in names.items()])
        ids = {photo.id for photo, step in steps.items() if step == PICKED_OUT}
        ids |= _of_removed_classes(member.state, other.state)
        picked |= ids - own.names_of(ids).keys()
    gone = {
        group
        for group, ids in history.find(picked).items()
        if len(ids) == group.count and not group.shares_spread
    }
    history = history.with_groups([group for group in history.groups if group not in gone])
    if back := history.names_of(picked):
        raise InputError(
            f"{len(back)} photos that were taken out of one model would come back with the other, "
            "which has them in a sum. Take them out of that one first, with undo --data."
        )
    return history


def _of_removed_classes(state: State, other: State) -> set[int]:
    """The other's photos from a step that both had, of which not even a hash is left here."""
    if state.history.is_blank:
        return set()
    shared = {*state.data.undone, *(s.record.id for s in state.steps if s.record.undoable)}
    groups = [group for group in other.history.groups if group.holder.step in shared]
    ids = {photo for group in groups for photo in group.ids.tolist()}
    return ids.difference(state.history.ids.tolist(), state.history.undone.rows[:, 0].tolist())


def _corrections_of(state: State) -> set[str]:
    return {*state.data.undone, *(mark for step in state.steps for mark in step.record.marks[1:])}


def _with_head_of(state: State, member: Member) -> State:
    """With one more step, which stands for all of the other model's."""
    other = member.state
    known = set(state.classes)
    if both := [name for name in other.classes if name in known]:
        log.info("Pooling the images of classes that both know: %s.", listing(both))
    brought = [step.record for step in other.steps]
    marks = sorted(marks_of(other.steps))
    record = next_record(state.steps, state.data.undone, Path(member.name).resolve().name, marks)
    if all(step.per_class is not None for step in brought):
        record = record.with_counts(sum((Counter(step.per_class) for step in brought), Counter()))
    described = list(dict.fromkeys(name for step in brought for name in step.described))
    record = replace(record, marks=[record.id, *marks], described=described)
    step = Step([name for name in other.classes if name not in known], "merge", record=record)
    merged = replace(state, head=state.head.copy(), steps=[*state.steps, step])
    merged.head.merge(other.head, merged.labels(other.classes))
    return merged


def _check_heads_match(first: Member, second: Member) -> None:
    one, other = first.state.head, second.state.head
    if one.name != other.name:
        raise InputError(
            f"{first.name} has the head {one.name}, and {second.name} has {other.name}. Learn "
            "both with the same --head."
        )
    if one.settings() != other.settings():
        log.warning("The heads' settings differ, and those of %s apply.", first.name)
