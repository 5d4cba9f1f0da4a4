"""Making a model agree with a history that has been corrected."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from cilkit.model.history.history import History
from cilkit.networks.imported.head import Imported
from cilkit.papers.calibration import own_confidence
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.learner import Learner, Step


def follow(learner: Learner, history: History, steps: Sequence[Step] | None = None) -> History:
    """Give the learner the history's statistics, words, classes and steps. Confidence follows.

    `steps` replaces the learner's own. Returns the history without the steps that hold nothing.
    """
    history = History(
        history.base, {key: step for key, step in history.steps.items() if not step.is_empty}
    )
    head = learner.head
    assert isinstance(head, StreamingHead) and head.exact_statistics is not None
    device = head.exact_statistics.counts.device
    confidence = learner.confidence.with_records(head) if learner.confidence else None
    classes_before = learner.classes
    steps = steps_as_in(history, learner.steps if steps is None else steps)
    classes = [name for step in steps for name in step.classes]
    # This takes the time and the memory, so a failure in it must find the learner unchanged.
    statistics = history.statistics(classes).to(device)
    learner.steps = steps

    # A relabelling can bring a new class, which first needs a place after the others.
    every_class = dict.fromkeys([*classes_before, *classes])
    label_of = {name: label for label, name in enumerate(every_class)}
    head.exact_statistics.grow(len(label_of))
    head.inherit(head.exact_statistics)
    if isinstance(head, Cosine):
        labels_by_photo = history.labels_by_photo()
        head.probes.follow(
            {photo: [label_of[name] for name in names] for photo, names in labels_by_photo.items()}
        )
    order = torch.tensor([label_of[name] for name in classes], dtype=torch.long)
    head.keep(order.to(device))
    head.inherit(statistics)

    if isinstance(head, Imported):
        head.keep_sightings_of([step.record.id for step in learner.steps])
    if isinstance(head, Cosine):
        words = history.words()
        head.set_words({label: words[name] for label, name in enumerate(classes) if name in words})
        learner.confidence = own_confidence(head)
    elif confidence and confidence.records:
        records = confidence.records.grown(len(label_of)).of(order)
        has_records = bool(records.exists.any())
        confidence = replace(confidence, records=None)
        learner.confidence = confidence.following(head, records) if has_records else confidence
    return history


def steps_undoable_by(history: History | None, steps: Sequence[Step]) -> list[Step]:
    """The same steps, of which each says truly whether it can be undone."""
    held = history.steps if history else {}
    return [
        replace(step, record=replace(step.record, undoable=step.record.id in held))
        for step in steps
    ]


def steps_as_in(history: History, steps: Sequence[Step]) -> list[Step]:
    """The steps that are left, with today's counts, and each class under the first that has it."""
    placed: set[str] = set()
    left = []
    for step in steps:
        record = step.record
        if not record.undoable:
            held = step.taught
        elif record.id in history.steps:
            contribution = history.steps[record.id]
            record = record.with_counts(contribution.counts())
            record = replace(record, described=list(contribution.words))
            own = dict.fromkeys(contribution.classes())
            held = list(dict.fromkeys(name for name in [*step.classes, *own] if name in own))
        else:
            continue
        new = [name for name in held if name not in placed]
        placed.update(new)
        left.append(replace(step, classes=new, record=record))

    # A step of an old format does not say which earlier classes it added to.
    if strays := [name for name in history.base.classes() if name not in placed]:
        last = max(position for position, step in enumerate(left) if not step.record.undoable)
        left[last] = replace(left[last], classes=[*left[last].classes, *strays])
    return left
