"""The commands that read no photo: `classes`, `merge` and `history --seal`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from cilkit.errors import InputError
from cilkit.jobs.work import ModelWork
from cilkit.model.model import load
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact


def edit_classes(
    path: Path,
    job: RunOptions,
    rename: Mapping[str, str],
    remove: Iterable[str],
    join: Mapping[str, str],
) -> Path:
    """Write a copy with classes renamed, removed and joined to others, and return its folder."""
    work = ModelWork("classes", replace(job, device="cpu"))
    parent = Artifact.open(path, *MODEL_KINDS)
    model = load(parent, work.job)
    model.edit_classes(rename=rename, remove=remove, join=join)
    work.begin_with(model, [parent], model.classes)
    return work.save_adjusted()


def seal(path: Path, job: RunOptions) -> Path:
    """Write a copy that answers alike but has no history, and return its folder."""
    work = ModelWork("history", replace(job, device="cpu"))
    parent = Artifact.open(path, *MODEL_KINDS)
    work.begin_with(load(parent, work.job), [parent])
    return work.save_adjusted(is_sealed=True)


def merge(paths: Sequence[Path], job: RunOptions) -> Path:
    """Join streaming models as if one had seen all their images, and return its folder."""
    work = ModelWork("merge", replace(job, device="cpu"))
    if len(paths) < 2:
        raise InputError("merge joins two models or more. Give another.")
    parents = [Artifact.open(path, *MODEL_KINDS) for path in paths]
    for one, other in combinations(parents, 2):
        if one.digest == other.digest:
            raise InputError(f"{one.path} and {other.path} are the same model. Give it once.")
    model, *others = (load(parent, work.job) for parent in parents)
    work.begin_with(model, parents)
    model.merge(*others)
    first_run = parents[0].manifest.run
    run = work.record(first_run.settings, {"models": len(parents)})
    return work.save(replace(run, preset=first_run.preset))
