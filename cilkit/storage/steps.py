"""A model's steps, and what its manifest records of each. `cilkit history` shows these records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from cilkit.storage.files import digest


@dataclass(frozen=True)
class StepRecord:
    """When a step came, and what it holds today. None stands for what was not recorded."""

    number: int = 0
    # By these `merge` knows what two models share: the step's own id, and then one mark for each
    # correction of it and for each step that it brought from another model.
    marks: list[str] = field(default_factory=list)
    date: str | None = None
    source: str | None = None
    images: int | None = None
    per_class: dict[str, int] | None = None
    described: list[str] = field(default_factory=list)  # the classes that it gave words
    undoable: bool = False  # the model's history holds what it added
    holdout: float | None = None  # the share of its data that it was kept from
    # Of its photos of known classes, the number of `images` and their `top1` before it learnt them.
    score_before: dict[str, float] | None = None
    unknown: int = 0  # how many photos it marked as of no class, beside its `images`
    ruled_out: dict[str, int] = field(default_factory=dict)  # and how many as not of each class
    is_burst: bool = False  # its photos are frames of one recording
    guessed: bool = False  # its photos came without labels, and the model gave them some

    @property
    def id(self) -> str:
        return self.marks[0]

    @property
    def has_counterexamples(self) -> bool:
        return bool(self.unknown or self.ruled_out)

    def with_counts(self, per_class: Mapping[str, int]) -> StepRecord:
        return replace(self, images=sum(per_class.values()), per_class=dict(per_class))

    def corrected(self, *how: object) -> StepRecord:
        """The record with the mark of a correction.

        What a correction does depends on those before it, so its mark does too.
        """
        return replace(self, marks=[*self.marks, digest(self.marks, how)])


@dataclass(frozen=True)
class Step:
    """One addition to a model."""

    classes: list[str]  # those that were new at this step
    method: str
    beta: float = 1.0
    record: StepRecord = field(default_factory=StepRecord, compare=False)

    @property
    def taught(self) -> list[str]:
        """Every class that it is known to have added to."""
        record = self.record
        return list(dict.fromkeys([*self.classes, *(record.per_class or ()), *record.described]))


def sealed(step: Step) -> Step:
    """The same step, which can no longer be undone."""
    return replace(step, record=replace(step.record, undoable=False))


def next_number(earlier: Sequence[Step], undone: Mapping[str, int]) -> int:
    """No number is given twice, not even that of a step that was undone."""
    return 1 + max([0, *(step.record.number for step in earlier), *undone.values()])


def next_record(
    earlier: Sequence[Step], undone: Mapping[str, int], source: str | None, content: object
) -> StepRecord:
    """The record of a step that comes now. `content` is anything that tells it from others.

    The id depends on no clock, so that the same lesson on the same model is the same step.
    """
    past = [step.record.marks for step in earlier]
    return StepRecord(
        number=next_number(earlier, undone),
        marks=[digest(past, sorted(undone), content)],
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        source=source,
    )


def listed(steps: Sequence[Step]) -> list[dict[str, Any]]:
    """The steps as `history --json` gives them."""
    return [
        {
            "step": step.record.number,
            "date": step.record.date,
            "source": step.record.source,
            "images": step.record.images,
            "per_class": None if step.record.per_class is None else dict(step.record.per_class),
            "undoable": step.record.undoable,
            "new_classes": list(step.classes),
            "described": list(step.record.described),
            "unknown": step.record.unknown,
            "ruled_out": dict(step.record.ruled_out),
            "burst": step.record.is_burst,
            "method": step.method,
            "score_before": step.record.score_before and dict(step.record.score_before),
            "guessed": step.record.guessed,
        }
        for step in steps
    ]
