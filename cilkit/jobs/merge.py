"""`cilkit merge`."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from pathlib import Path

import torch

from cilkit.data.checking import warn_of_lookalikes
from cilkit.errors import InputError, listing
from cilkit.features.engine import recorded_fingerprint
from cilkit.jobs.job import Job
from cilkit.jobs.work import Work
from cilkit.model.history.contributions import Contribution
from cilkit.model.history.following import follow, steps_undoable_by
from cilkit.model.history.history import History
from cilkit.model.history.merging import in_one_line, marks_of, merged_history
from cilkit.model.relatives import Member, align_names, check_names_agree, counted_once
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.calibration import combined
from cilkit.papers.heads.base import Head, StreamingHead
from cilkit.papers.learner import Step
from cilkit.papers.stages.imported import is_imported
from cilkit.papers.store import load_history, load_learner, save_learner
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import data_after_merging
from cilkit.storage.steps import StepRecord, next_record

log = logging.getLogger(__name__)


def merge(models: Sequence[Path], job: Job) -> Path:
    """Join streaming models as if one had seen all their images, and return its folder."""
    work = Work("merge", replace(job, device="cpu", precision="fp32"))
    parents = _open_streams(models)
    names = list(dict.fromkeys(name for parent in parents for name in parent.classes))
    warn_of_lookalikes(names, "classes")
    work.begin(parents)

    members = _load_members(parents, work.runtime)
    align_names(members)
    histories = [member.history for member in members if member.history]
    can_undo = all(member.learner.head.can_undo for member in members)
    if histories and can_undo and all(history.holds_statistics for history in histories):
        merged = _merge_histories(members)
    else:
        merged = _merge_heads(members)

    first = parents[0]
    first_run = first.manifest.run
    run = work.record(first_run.settings, {"models": len(parents)})
    run = replace(run, preset=first_run.preset)
    # Otherwise the next step would drop a history that only a later model brought.
    data = replace(merged.data, keeps_history=True) if merged.history else merged.data
    return save_learner(work, merged.learner, data, run, None, first, merged.history)


def _load_members(parents: list[Artifact], runtime: Runtime) -> list[Member]:
    """The models, once they are known to fit together. They share the first one's backbone."""
    first = parents[0]
    learners = [load_learner(first, runtime)]
    _check_head_merges(first, learners[0].head)
    backbone = learners[0].backbone
    fingerprint = backbone.fingerprint()
    for parent in parents[1:]:
        other = load_learner(parent, runtime)
        if other.backbone.fingerprint() != fingerprint:
            raise _different_backbones(first, parent)
        _check_head_merges(parent, other.head)
        _check_heads_match(first, parent)
        _check_precisions_match(first, parent)
        other.backbone = backbone
        learners.append(other)
    return [
        Member(parent, learner, load_history(parent), parent.data)
        for parent, learner in zip(parents, learners, strict=True)
    ]


def _merge_histories(members: list[Member]) -> Member:
    """Step by step, so that each can still be undone."""
    first, *others = members
    check_names_agree(members)
    kept = counted_once(members)
    line = in_one_line(first.lineage, kept)
    histories = [
        member.history or History.starting_from(member.learner.head, member.learner.classes)
        for member in members
    ]
    data = data_after_merging([member.manifest for member in members])
    numbers = {step.record.id: step.record.number for step in first.learner.steps}

    for other in others:  # for the confidence, and a place for each class
        _add(first, other)
    history = follow(first.learner, merged_history(histories, kept, line), line)
    undone = {step_id: numbers.get(step_id, number) for step_id, number in data.undone.items()}
    return Member(first.artifact, first.learner, history, replace(data, undone=undone))


def _merge_heads(members: list[Member]) -> Member:
    """Model by model. One that another holds whole, such as its ancestor, is left out."""
    for member in members:
        if member.history and member.history.holds_statistics:
            log.warning("The steps of %s cannot be undone after this merge.", member.artifact.path)
            member.history = member.history.photos_alone()
            member.learner.steps = steps_undoable_by(None, member.learner.steps)
    kept = counted_once(members)
    members = [member for member, steps in zip(members, kept, strict=True) if steps]
    data = data_after_merging([member.manifest for member in members])
    first, *others = members
    for other in others:
        _add(first, other)
    photos = [member.history.base for member in members if member.history]
    history = History(reduce(Contribution.joined, photos)) if photos else None
    return Member(first.artifact, first.learner, history, data)


def _open_streams(models: Sequence[Path]) -> list[Artifact]:
    if len(models) < 2:
        raise InputError("merge joins two models or more. Give another.")
    parents = [Artifact.open(model, *MODEL_KINDS) for model in models]
    for parent in parents:
        if is_imported(parent):
            raise InputError(
                f"{parent.path} is an imported classifier, which cannot be merged. Add the other "
                "model's photos to it with learn."
            )
        if parent.kind != "stream":
            raise InputError(
                f"{parent.path} is a trained classifier, and only streaming models can be merged. "
                "Learn each site's images with learn or slda-stream, on the same backbone."
            )
    for one, other in combinations(parents, 2):
        if one.digest == other.digest:
            raise InputError(f"{one.path} and {other.path} are the same model. Give it once.")
    return parents


def _add(member: Member, other_member: Member) -> None:
    learner = member.learner
    other = other_member.learner
    known = set(learner.classes)
    if both := [name for name in other.classes if name in known]:
        log.info("Pooling the images of classes that both know: %s.", listing(both))
    new = [name for name in other.classes if name not in known]
    learner.steps.append(Step(new, "merge", record=_record_of_merging(member, other_member)))
    label_of = {name: label for label, name in enumerate(learner.classes)}
    assert isinstance(learner.head, StreamingHead)
    places = torch.tensor([label_of[name] for name in other.classes])
    ours = learner.confidence.with_records(learner.head) if learner.confidence else None
    theirs = other.confidence.with_records(other.head) if other.confidence else None
    if theirs and theirs.records:
        theirs = replace(theirs, records=theirs.records.placed(places, len(label_of)))
    learner.head.merge(other.head, places)
    learner.confidence = combined(learner.head, ours, theirs, len(known), len(other.classes))


def _record_of_merging(member: Member, other: Member) -> StepRecord:
    """One step that stands for all of the other model's."""
    brought = [step.record for step in other.learner.steps]
    marks = sorted(marks_of(other.learner.steps))
    source = other.artifact.path.resolve().name
    record = next_record(member.learner.steps, member.data.undone, source, marks)
    if all(step.per_class is not None for step in brought):
        record = record.with_counts(sum((Counter(step.per_class) for step in brought), Counter()))
    described = list(dict.fromkeys(name for step in brought for name in step.described))
    return replace(record, marks=[record.id, *marks], described=described)


def _different_backbones(first: Artifact, second: Artifact) -> InputError:
    one, other = first.model, second.model
    if one.backbone_name != other.backbone_name:
        cause = f"backbones: {one.backbone_name} and {other.backbone_name}"
    elif one.preprocessing != other.preprocessing:
        cause = f"preprocessing: {one.preprocessing} and {other.preprocessing}"
    elif one.mirror != other.mirror:
        cause = f"settings of mirror: {one.mirror} and {other.mirror}"
    elif one.width != other.width:
        cause = f"feature widths: {one.width} and {other.width}"
    else:
        cause = (
            f"backbones: both are {one.backbone_name}, but with other weights, or read another way"
        )
    return InputError(
        f"{first.path} and {second.path} have different {cause}. Their features cannot be "
        "compared, so learn both with the same --backbone and settings."
    )


def _check_head_merges(model: Artifact, head: Head) -> None:
    if not (isinstance(head, StreamingHead) and head.can_merge):
        raise InputError(
            f"What the head of {model.path} learnt depends on the order of its images, so "
            "it cannot be merged. Use learn, or slda with the exact covariance, ncm, sqda or "
            "offline."
        )


def _check_precisions_match(first: Artifact, second: Artifact) -> None:
    in_int8 = [model for model in (first, second) if recorded_fingerprint(model.model)]
    if len(in_int8) == 1:
        raise InputError(
            f"Of {first.path} and {second.path}, only {in_int8[0].path} has learnt in int8, and "
            "mixing the two would cost accuracy. Learn at every site with --device cpu, or at "
            "every site with --precision fp32."
        )


def _check_heads_match(first: Artifact, second: Artifact) -> None:
    if first.model.head_name != second.model.head_name:
        raise InputError(
            f"{first.path} has the head {first.model.head_name}, and {second.path} has "
            f"{second.model.head_name}. Learn both with the same --head."
        )
    if first.model.head != second.model.head:
        log.warning("The heads' settings differ, and those of %s apply.", first.path)
