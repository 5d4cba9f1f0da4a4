"""Models to be merged, which may share steps or photos: nothing must count twice in silence."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations

from cilkit.errors import InputError, listing
from cilkit.model.editing import edit
from cilkit.model.history.history import History
from cilkit.model.history.merging import Lineage, marks_of, steps_that_count
from cilkit.papers.learner import Learner, Step
from cilkit.storage.artifact import Artifact
from cilkit.storage.inheritance import data_after_editing, names_today
from cilkit.storage.manifest import DataRecord, Manifest

log = logging.getLogger(__name__)


@dataclass
class Member:
    """One of the models of a merge."""

    artifact: Artifact
    learner: Learner
    history: History | None
    data: DataRecord

    @property
    def lineage(self) -> Lineage:
        return Lineage(list(self.learner.steps), self.data.undone)

    @property
    def manifest(self) -> Manifest:
        return replace(self.artifact.manifest, classes=self.learner.classes, data=self.data)

    def photos_of(self, steps: Sequence[Step]) -> set[int]:
        if self.history is None:
            return set()
        parts = self.history.steps
        own = [parts[step.record.id] for step in steps if step.record.undoable]
        if len(own) < len(steps):
            own.append(self.history.base)
        return {photo for part in own for group in part.groups for photo in group.ids}


def align_names(members: Sequence[Member]) -> None:
    """Where one model has renamed or joined a class of a shared step, the others do so too."""
    for member, other in permutations(members, 2):
        theirs = marks_of(other.learner.steps)
        shared = [step for step in member.learner.steps if theirs.intersection(step.record.marks)]
        names = [name for step in shared for name in step.taught]
        if changed := names_today(other.data, other.learner.classes, names):
            log.info("%s has new names for %s, which apply.", other.artifact.path, listing(changed))
            new_names = {name: changed.get(name, name) for name in member.learner.classes}
            member.history = edit(member.learner, member.history, new_names)
            member.data = data_after_editing(member.data, new_names)


def check_names_agree(members: Sequence[Member]) -> None:
    """A step that is taken from one model must mean the same to the other's later steps."""
    for one, other in combinations(members, 2):
        counts = {tuple(step.record.marks): step.record.per_class for step in other.learner.steps}
        for step in one.learner.steps:
            own = step.record.per_class
            if own and (counts.get(tuple(step.record.marks)) or own) != own:
                raise InputError(
                    f"{one.artifact.path} and {other.artifact.path} have other names for the "
                    f"classes of their common step {step.record.number}. Name them alike, with "
                    "classes --rename."
                )


def counted_once(members: Sequence[Member]) -> list[list[Step]]:
    """The steps that count of each model. Whatever must still count twice gets a warning."""
    kept = steps_that_count([member.lineage for member in members])
    if not any(kept):
        raise InputError(
            "Each step of these models has been undone in another of them, so nothing would be "
            "left. Merge versions from before the undo."
        )
    for member, steps in zip(members, kept, strict=True):
        ids = {step.record.id for step in steps}
        if shared := [s.record.number for s in member.learner.steps if s.record.id not in ids]:
            log.info(
                "Another model has these steps of %s too, or has corrected or undone them, so "
                "they are not added again: %s.",
                member.artifact.path,
                ", ".join(map(str, shared)),
            )
    counting = [(member, steps) for member, steps in zip(members, kept, strict=True) if steps]
    for (one, ours), (other, theirs) in combinations(counting, 2):
        _check_corrections_agree(one, ours, other, theirs)
        _warn_of_overlap(one, ours, other, theirs)
    return kept


def _check_corrections_agree(
    one: Member, ours: list[Step], other: Member, theirs: list[Step]
) -> None:
    their_ids = {step.record.id for step in theirs if step.record.undoable}
    for step in ours:
        if step.record.undoable and step.record.id in their_ids:
            raise InputError(
                f"{one.artifact.path} and {other.artifact.path} have corrected their common step "
                f"{step.record.number} in different ways, and merging would lose one of them. "
                "Make both corrections in one model, and give the other as it was before its own."
            )


def _warn_of_overlap(one: Member, ours: list[Step], other: Member, theirs: list[Step]) -> None:
    paths = (one.artifact.path, other.artifact.path)
    if marks_of(ours) & set(other.data.undone) or marks_of(theirs) & set(one.data.undone):
        log.warning(
            "One of %s and %s has undone a step that the other can no longer take out, so it "
            "comes back.",
            *paths,
        )
    if marks_of(ours) & marks_of(theirs):
        log.warning(
            "%s and %s share an ancestor, which will count twice, as no history holds its steps. "
            "To avoid that, let each site start without --model, and merge the ancestor in once.",
            *paths,
        )
    elif common := one.photos_of(ours) & other.photos_of(theirs):
        log.warning(
            "%s and %s have each learnt the same %d photos, which will count twice. To avoid that, "
            "take them out of one first, with undo --data.",
            *paths,
            len(common),
        )
    elif not all(step.record.undoable for step in [*ours, *theirs]) and _share_sets(one, other):
        log.warning(
            "%s and %s share an ancestor or a set of images, which will count twice.", *paths
        )


def _share_sets(one: Member, other: Member) -> bool:
    """Formats 1 and 2 may know nothing of their steps but the sets of images."""
    common_sets = set(one.data.counted).intersection(other.data.counted)
    common_steps = _step_ids(one) & _step_ids(other)
    one_is_ancestor = common_steps in (_step_ids(one), _step_ids(other))
    return len(common_sets) > len(common_steps) and not one_is_ancestor


def _step_ids(member: Member) -> set[str]:
    return {*(step.record.id for step in member.learner.steps), *member.data.undone}
