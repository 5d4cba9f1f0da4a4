"""What a stream takes over from the model that it starts from."""

import logging

from cilkit.errors import InputError, listing
from cilkit.model.backbone_rules import check_backbone_is_kept
from cilkit.papers import resolve
from cilkit.papers.heads import DEFAULT_HEAD, STREAMING_HEADS
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.choice import maker_of
from cilkit.papers.methods.first_step import FIRST_STEP
from cilkit.papers.resolve import StreamSettings
from cilkit.papers.stages.imported import is_imported
from cilkit.papers.stages.work import Work
from cilkit.papers.store import load_learner
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import as_values, keys
from cilkit.storage.artifact import Artifact
from cilkit.storage.steps import next_record

log = logging.getLogger(__name__)


def settings_on(parent: Artifact | None, head: str | None, job: RunOptions) -> StreamSettings:
    """The stream's settings, of which a parent settles some. `head` is the one asked for."""
    if parent and is_imported(parent):
        raise InputError(f"{parent.path} is an imported classifier. Add to it with learn --model.")
    if parent:
        check_backbone_is_kept(parent, job.overrides)
    if parent and parent.kind == "stream":
        return _continued(parent, head, job)
    head = head or DEFAULT_HEAD
    overrides = job.overrides
    has_shrinkage = "shrinkage" in keys(STREAMING_HEADS.named(head).Settings)
    if parent and not parent.data.sound_scatter and has_shrinkage:
        overrides = {"shrinkage": "oas", **overrides}  # cross-validation would trust the counts
    return resolve.for_stream(job.preset, head, overrides)


def _continued(parent: Artifact, head: str | None, job: RunOptions) -> StreamSettings:
    stored = dict(parent.model.head)
    own_head = stored.pop("name")
    if head not in (None, own_head):
        raise InputError(
            f"{parent.path} has the head {own_head}, which cannot change. Drop --head."
        )
    settings = resolve.for_stream(job.preset, own_head, {**stored, **job.overrides})
    for key, value in as_values(settings.head_options).items():
        if value != stored[key]:
            raise InputError(
                f"{parent.path} was streamed with {key} = {stored[key]}, which cannot change in "
                "mid-stream. Drop that option, or start a new stream."
            )
    return settings


def check_base(settings: StreamSettings, has_base: bool) -> None:
    if settings.new_head(0).needs_base and not has_base:
        raise InputError(
            "A fixed Σ needs a base initialisation. Add --base-classes, or start from a --model."
        )


def on_classifier(
    parent: Artifact, settings: StreamSettings, chosen: list[str], has_base: bool, work: Work
) -> Learner:
    """A new head on a classifier's backbone, with the old classes where their statistics serve."""
    backbone = load_learner(parent, work.runtime).backbone
    head = settings.new_head(backbone.width)
    learner = Learner(backbone, head)
    wants_old_classes = settings.stream.inherit and not has_base
    if wants_old_classes and head.can_inherit:
        statistics = maker_of(parent).stored_statistics(parent)
        measured = statistics.counts.nonzero()[:, 0]
        statistics.keep(measured)
        head.inherit(statistics)
        classes = parent.classes
        names = [classes[label] for label in measured.tolist()]
        marks = [step.record.marks for step in parent.model.steps]
        record = next_record([], {}, ", ".join(parent.data.sources), marks)
        record = record.with_counts(dict(zip(names, statistics.counts.tolist(), strict=True)))
        learner.steps.append(Step(names, FIRST_STEP, record=record))

    if lost := sorted(set(parent.classes).difference(learner.classes, chosen)):
        cause = f"The new model would not know {listing(lost)}: this head needs their images"
        replaces_parent = parent.path.resolve() == work.destination.path.resolve()
        if wants_old_classes or replaces_parent:
            raise InputError(
                f"{cause}. Add those to --data, or use increment. To take the backbone alone, put "
                "`inherit: false` in --config, with another --out than the model."
            )
        log.warning("%s.", cause)
    return learner
