"""`cilkit classes`."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from cilkit.data.names import checked_name, nfc
from cilkit.errors import InputError, listing, unknown
from cilkit.jobs.job import Job
from cilkit.jobs.work import Work
from cilkit.model.editing import edit
from cilkit.papers.heads.base import StreamingHead
from cilkit.papers.methods.kept_files import Files
from cilkit.papers.methods.wu import VALIDATION
from cilkit.papers.store import (
    declared_kept_files,
    load_history,
    load_kept_files,
    load_learner,
    save_learner,
)
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import (
    data_after_editing,
    data_after_losing_steps,
    run_after_adjusting,
)

log = logging.getLogger(__name__)


def edit_classes(
    model: Path,
    job: Job,
    rename: Mapping[str, str],
    remove: Iterable[str],
    join: Mapping[str, str] | None = None,
) -> Path:
    """Write a copy with classes renamed, removed and joined to others, and return its folder.

    All take the names that the model has now, so two classes can swap theirs.
    """
    work = Work("classes", job)
    parent = Artifact.open(model, *MODEL_KINDS)
    renamed = {nfc(old): checked_name(new) for old, new in rename.items()}
    joined = {nfc(source): nfc(target) for source, target in (join or {}).items()}
    removed = {nfc(name) for name in remove}
    names = _new_names(parent.classes, renamed, removed, joined)
    if finished := work.begin([parent], names):
        return finished

    learner = load_learner(parent, work.runtime)
    head = learner.head
    if joined and not (isinstance(head, StreamingHead) and head.can_merge):
        raise InputError(
            f"The head of {parent.path}, {head.name}, is no sum of statistics, so two of its "
            "classes cannot be made one exactly. Remove one, or map both names to one in your own "
            "program."
        )
    history = edit(learner, load_history(parent), names)
    kept_files = load_kept_files(parent)
    if removed:
        staying = [label for label, name in enumerate(parent.classes) if name in names]
        kept_files = _only(kept_files, torch.tensor(staying))
        if parent.has(VALIDATION.name) and "beta" not in parent.manifest.run.metrics:
            log.warning("β cannot be calibrated after a removal. Run calibrate-beta before it.")

    data = data_after_editing(parent.data, names)
    data = data_after_losing_steps(data, parent.model.steps, learner.steps)
    run = run_after_adjusting(parent.manifest.run, work.record({}, {}))
    return save_learner(work, learner, data, run, kept_files, parent, history)


def _new_names(
    classes: list[str], renamed: dict[str, str], removed: set[str], joined: dict[str, str]
) -> dict[str, str]:
    """For each class that stays or is joined to another, its name from now on."""
    if strangers := sorted({*renamed, *removed, *joined, *joined.values()}.difference(classes)):
        raise unknown("class", strangers[0], classes)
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


def _only(kept_files: Files, classes: Tensor) -> Files:
    """The files with all but the classes of these labels taken out."""
    declared = declared_kept_files()
    reduced = {name: declared[name].keep(tensors, classes) for name, tensors in kept_files.items()}
    return {name: tensors for name, tensors in reduced.items() if tensors}
