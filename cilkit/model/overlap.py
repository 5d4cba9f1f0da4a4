"""Models to be merged, which may share steps or photos: nothing must count twice in silence."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from cilkit.errors import InputError, listing
from cilkit.model.editing import edit
from cilkit.model.history.history import History
from cilkit.model.history.lineage import marks_of, steps_that_count
from cilkit.model.lessons import unrecorded_classes
from cilkit.model.regions.redrawing import photos_boxed_otherwise
from cilkit.model.state import State
from cilkit.storage.inheritance import names_today
from cilkit.storage.steps import Step

log = logging.getLogger(__name__)


@dataclass
class Member:
    """One of the models of a merge."""

    name: str
    state: State


def align_names(members: Sequence[Member]) -> None:
    """Where one model has renamed or joined a class of a shared step, the others do so too."""
    for member, other in permutations(members, 2):
        theirs = marks_of(other.state.steps)
        shared = [step for step in member.state.steps if theirs.intersection(step.record.marks)]
        names = [name for step in shared for name in step.taught]
        if changed := names_today(other.state.data, other.state.classes, names):
            log.info("%s has new names for %s, which apply.", other.name, listing(changed))
            new_names = {name: changed.get(name, name) for name in member.state.classes}
            member.state = edit(member.state, new_names)


def check_names_agree(members: Sequence[Member]) -> None:
    """A step that is taken from one model must mean the same to the other's later steps."""
    for one, other in combinations(members, 2):
        theirs = {tuple(step.record.marks) for step in other.state.steps}
        shared = {s.record.id: s.record for s in one.state.steps if tuple(s.record.marks) in theirs}
        ours_claimed, theirs_claimed = _photos_by_step(one), _photos_by_step(other)
        counts = {step.record.id: step.record.per_class for step in other.state.steps}
        for step_id, record in shared.items():
            if step_id in ours_claimed and step_id in theirs_claimed:
                is_alike = ours_claimed[step_id] == theirs_claimed[step_id]
            else:
                is_alike = not record.per_class or counts[step_id] in (None, record.per_class)
            if not is_alike:
                raise InputError(
                    f"{one.name} and {other.name} have other names for the classes of their common "
                    f"step {record.number}. Name them alike, with classes --rename."
                )


def counted_once(members: Sequence[Member]) -> list[list[Step]]:
    """The steps that count of each model. Whatever may still count twice gets a warning."""
    kept = steps_that_count([member.state.lineage for member in members])
    if not any(kept):
        raise InputError(
            "Each step of these models has been undone in another of them, so nothing would be "
            "left. Merge versions from before the undo."
        )
    for member, steps in zip(members, kept, strict=True):
        ids = {step.record.id for step in steps}
        if shared := [s.record.number for s in member.state.steps if s.record.id not in ids]:
            log.info(
                "Another model has these steps of %s too, or has corrected or undone them, so "
                "they are not added again: %s.",
                member.name,
                ", ".join(map(str, shared)),
            )
    counting = [(member, steps) for member, steps in zip(members, kept, strict=True) if steps]
    for (one, ours), (other, theirs) in combinations(counting, 2):
        _check_corrections_agree(one, ours, other, theirs)
        _check_overlap(one, ours, other, theirs)
    return kept


def check_boxes_agree(members: Sequence[Member], histories: Sequence[History]) -> None:
    """Otherwise a box that one model has redrawn would stay beside the new one."""
    for (one, ours), (other, theirs) in combinations(zip(members, histories, strict=True), 2):
        if photos := photos_boxed_otherwise(ours.scenes, theirs.scenes):
            raise InputError(
                f"{one.name} and {other.name} have other boxes for the same classes in "
                f"{len(photos)} of their photos. Learn the right boxes into both, and merge again."
            )


def warn_of_common_photos(members: Sequence[Member], merged: History) -> None:
    if twice := len(merged.ids) - len(np.unique(merged.ids)):
        log.warning(
            "%s have each learnt the same %d photos, in sums with others, so those will count "
            "twice. To avoid that, take them out of one first, with undo --data.",
            " and ".join(member.name for member in members),
            twice,
        )


def _photos_by_step(member: Member) -> dict[str, dict[str, int]]:
    """How many photos each step brought under each label, whoever holds them now."""
    counts: dict[str, dict[str, int]] = {}
    for group in member.state.history.groups:
        for step, label, *_ in group.claims:
            own = counts.setdefault(step, {})
            own[label] = own.get(label, 0) + group.count
    return counts


def _check_corrections_agree(
    one: Member, ours: list[Step], other: Member, theirs: list[Step]
) -> None:
    their_ids = {step.record.id for step in theirs if step.record.undoable}
    for step in ours:
        if step.record.undoable and step.record.id in their_ids:
            raise InputError(
                f"{one.name} and {other.name} have corrected their common step "
                f"{step.record.number} in different ways, and merging would lose one of them. "
                "Make both corrections in one model, and give the other as it was before its own."
            )


def _check_overlap(one: Member, ours: list[Step], other: Member, theirs: list[Step]) -> None:
    names = (one.name, other.name)
    our_marks, their_marks = marks_of(ours), marks_of(theirs)
    if our_marks & set(other.state.data.undone) or their_marks & set(one.state.data.undone):
        raise InputError(
            f"One of {one.name} and {other.name} has undone a step that the other can no longer "
            "take out, so it would come back. Merge a version of that one which has its history."
        )
    if our_marks & their_marks:
        log.warning(
            "%s and %s share an ancestor, which will count twice, as no history holds its steps. "
            "To avoid that, let each site start without --model, and merge the ancestor in once.",
            *names,
        )
    elif not all(step.record.undoable for step in [*ours, *theirs]) and _share_sets(one, other):
        log.warning(
            "%s and %s share an ancestor or a set of images, which will count twice.", *names
        )
    elif unsure := _unsure(one, ours, theirs) | _unsure(other, theirs, ours):
        log.warning(
            "Both %s and %s know %s, and no history says from which photos. Any that both have "
            "learnt will count twice.",
            *names,
            listing(sorted(unsure)),
        )


def _unsure(member: Member, own: list[Step], others: list[Step]) -> set[str]:
    """The classes that both add to, and whose photos this model would not know again."""
    sealed = {name for step in own if not step.record.undoable for name in step.taught}
    taught = {name for step in others for name in step.taught}
    return sealed.intersection(taught, unrecorded_classes(member.state))


def _share_sets(one: Member, other: Member) -> bool:
    """Formats 1 and 2 may know nothing of their steps but the sets of images."""
    common_sets = set(one.state.data.counted).intersection(other.state.data.counted)
    common_steps = _step_ids(one) & _step_ids(other)
    one_is_ancestor = common_steps in (_step_ids(one), _step_ids(other))
    return len(common_sets) > len(common_steps) and not one_is_ancestor


def _step_ids(member: Member) -> set[str]:
    return {*(step.record.id for step in member.state.steps), *member.state.data.undone}
