"""Renaming, joining and removing a model's classes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import torch

from cilkit.model.history.following import follow
from cilkit.model.history.history import History
from cilkit.papers.calibration import keep_classes
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.discriminant import Discriminant
from cilkit.papers.learner import Learner, Step


def edit(learner: Learner, history: History | None, new_names: Mapping[str, str]) -> History | None:
    """Change the learner, and return its history from now on.

    `new_names` has a name for each class that stays. Classes that get one name are joined, in the
    place of the first of them.
    """
    classes = learner.classes
    label_of: dict[str, int] = {}
    for label, name in enumerate(classes):
        if name in new_names:
            first = label_of.setdefault(new_names[name], label)
            if first != label:
                _join(learner, label, first)

    removed = {name: label for label, name in enumerate(classes) if name not in new_names}
    staying = {classes[label] for label in label_of.values()}
    learner.steps = [_edited(step, new_names, staying, removed) for step in learner.steps]
    if history:
        history = history.without_classes(removed).relabelled(new_names)
    if len(staying) == len(classes):
        return history

    device = next(iter(learner.head.state_dict().values())).device
    labels = torch.tensor(list(label_of.values()), device=device)
    if history is None or not history.holds_statistics:
        learner.confidence = keep_classes(learner.head, learner.confidence, labels)
        return history
    is_exact = not any(part.removed_freedom for part in history.contributions)
    learner.confidence = keep_classes(learner.head, learner.confidence, labels, is_exact)
    return follow(learner, history)


def _join(learner: Learner, source: int, target: int) -> None:
    head = learner.head
    assert isinstance(head, StreamingHead)
    if learner.confidence and isinstance(head, Discriminant):
        confidence = learner.confidence.with_records(head)
        assert confidence.records is not None
        records = confidence.records.joined(source, target, head.statistics)
        learner.confidence = replace(confidence, records=records)
    head.join(source, target)


def _edited(
    step: Step, new_names: Mapping[str, str], staying: set[str], removed: Mapping[str, int]
) -> Step:
    """`staying` are the classes that keep a place, and `removed` has the others' labels."""
    record = step.record
    if record.per_class is None:  # any class may have had photos in it
        lost = list(removed.values())
        record = replace(record, images=None) if lost else record
    else:
        lost = [removed[name] for name in step.taught if name in removed]
        counts: Counter[str] = Counter()
        for name, count in record.per_class.items():
            if name in new_names:
                counts[new_names[name]] += count
        record = record.with_counts(counts)
    if lost:
        record = record.corrected(sorted(lost))
    described = [new_names[name] for name in record.described if name in new_names]
    return replace(
        step,
        classes=[new_names[name] for name in step.classes if name in staying],
        record=replace(record, described=list(dict.fromkeys(described))),
    )
