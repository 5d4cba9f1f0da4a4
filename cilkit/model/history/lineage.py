"""What models with a common past share, and which of their steps count in a merge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cilkit.storage.files import digest
from cilkit.storage.steps import Step, next_number


@dataclass(frozen=True)
class Lineage:
    steps: Sequence[Step]
    undone: Mapping[str, int]


def marks_of(steps: Sequence[Step]) -> set[str]:
    return {mark for step in steps for mark in step.record.marks}


def descends_from(model: Lineage, ancestor: Lineage) -> bool:
    """Each of the ancestor's steps is there with the same corrections, or has been undone since."""
    marks = {step.record.id: step.record.marks for step in model.steps}
    return ancestor.undone.keys() <= model.undone.keys() and all(
        record.id in model.undone or marks.get(record.id, [])[: len(record.marks)] == record.marks
        for record in (step.record for step in ancestor.steps)
    )


def steps_that_count(models: Sequence[Lineage]) -> list[list[Step]]:
    """Each model's steps, but for those that another holds too, has corrected or has undone.

    A model's steps that cannot be undone stay or go together. Of two equal steps, the one stays
    that can be undone, and else the earlier model's.
    """
    kept = [list(model.steps) for model in models]
    positions = range(len(models))[::-1]
    sealed = [(at, [step for step in kept[at] if not step.record.undoable]) for at in positions]
    single = [(at, [step]) for at in positions for step in kept[at] if step.record.undoable]
    marks = [marks_of(steps) for steps in kept]

    def is_held_by(other: int, step: Step) -> bool:
        return step.record.id in models[other].undone or marks[other].issuperset(step.record.marks)

    for own, part in [*sealed, *single]:
        others = [other for other in positions if other != own]
        if any(all(is_held_by(other, step) for step in part) for other in others):
            ids = {step.record.id for step in part}
            kept[own] = [step for step in kept[own] if step.record.id not in ids]
            marks[own] -= marks_of(part)
    return kept


def in_one_sequence(first: Lineage, kept: Sequence[Sequence[Step]]) -> list[Step]:
    """The merged model's steps. Those that the first model has keep its numbers."""
    free_numbers = {step.record.id: step.record.number for step in first.steps}
    number = next_number(first.steps, first.undone)
    undoable = {step.record.id for steps in kept for step in steps if step.record.undoable}
    sequence: dict[str, Step] = {}
    for step in (step for steps in kept for step in steps):
        record = step.record
        if record.id in sequence or (
            record.id in undoable and not record.undoable
        ):  # it counts twice
            record = replace(record, marks=[digest(record.id, number), *record.marks])
        if record.id in free_numbers:
            record = replace(record, number=free_numbers.pop(record.id))
        else:
            record = replace(record, number=max(number, record.number))
            number = record.number + 1
        sequence[record.id] = replace(step, record=record)
    return sorted(sequence.values(), key=lambda step: step.record.number)
