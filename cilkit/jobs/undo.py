"""`cilkit undo`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.names import checked_name, nfc
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.job import Job
from cilkit.jobs.past import Past, photos_in
from cilkit.jobs.work import Work
from cilkit.model.history import corrections
from cilkit.model.history.contributions import Photo
from cilkit.model.history.history import History
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.learner import Learner
from cilkit.papers.stages.backbone_choice import check_precision_is_kept
from cilkit.papers.store import check_input, load_history, load_learner, save_learner
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract_all
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import data_after_correcting, names_today, run_after_adjusting

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mistake:
    """What to take back: a step, some classes of a step, or the photos of `data`."""

    step: int | None = None
    names: Sequence[str] = ()
    new_name: str | None = None  # the classes' photos move there, and do not leave
    data: DataChoice | None = None

    def __post_init__(self) -> None:
        if (self.step is None) == (self.data is None):
            raise InputError(
                "Say what to undo: either --step N, which cilkit history lists, or --data with the "
                "photos."
            )
        if self.new_name is not None and self.data:
            raise InputError("--as goes with --step. Undo the photos, and then learn them anew.")
        if self.new_name is not None and not self.names:
            raise InputError("--as needs the class whose photos move. Add --class NAME.")


def undo(model: Path, job: Job, mistake: Mistake) -> Path:
    """Write the model that there would be without the mistake, and return its folder."""
    parent = Artifact.open(model, *MODEL_KINDS)
    work = Work("undo", _at_the_precision_of(parent, job))
    work.begin([parent], mistake.step, mistake.names, mistake.new_name)
    learner = load_learner(parent, work.runtime)
    corrections.check_can_undo(learner)
    history = load_history(parent)

    relabelled = {}
    if mistake.step is None:
        assert mistake.data is not None
        data = replace(mistake.data, names=tuple(mistake.names))
        history = _undo_photos(parent, learner, history, data, work.runtime)
    else:
        step = corrections.undoable_step(learner.steps, parent.data.undone.values(), mistake.step)
        assert history is not None
        names = [nfc(name) for name in mistake.names]
        new_name = None if mistake.new_name is None else _class_to_move_to(parent, mistake.new_name)
        if names:
            history = corrections.undo_classes(learner, history, step, names, new_name)
        else:
            history = corrections.undo_step(learner, history, step)
        relabelled = dict.fromkeys(names, new_name) if new_name else {}
    if not learner.classes:
        raise InputError("That is all that the model has learnt. To erase it, delete its folder.")
    _say_what_changed(parent, learner)

    data_record = data_after_correcting(parent.data, parent.model.steps, learner.steps, relabelled)
    run = run_after_adjusting(parent.manifest.run, work.record({}, {}))
    return save_learner(work, learner, data_record, run, features_from=parent, history=history)


def _at_the_precision_of(parent: Artifact, job: Job) -> Job:
    """A photo must give the features that it gave when it was learnt."""
    precision = (parent.model.extractor or {}).get("precision")
    if job.precision == "auto" and precision in ("fp32", "bf16"):
        return replace(job, precision=precision)
    return job


def _class_to_move_to(parent: Artifact, typed: str) -> str:
    name = checked_name(typed)
    if today := names_today(parent.data, parent.classes, [name]).get(name):
        log.warning("%r was renamed or joined, so it stands for %r.", name, today)
        name = today
    if name not in parent.classes:
        log.warning("The model has no class %r, so that becomes a new one.", name)
        warn_of_lookalikes([*parent.classes, name], "classes")
    return name


def _undo_photos(
    parent: Artifact, learner: Learner, history: History | None, data: DataChoice, runtime: Runtime
) -> History:
    if history is None or not history.holds_statistics:
        raise corrections.no_history()
    check_precision_is_kept(parent, learner)
    data = replace(data, holdout=0, refuse_doubts=True, past=Past(parent, None))
    catalog, _ = data.training(parent, for_classifier=False)
    check_input(parent, catalog.vector_width)
    photos = photos_in(catalog)
    origins = dict(zip(photos, catalog.origins(), strict=True))
    corrections.check_photos_were_learnt(history, origins)

    # A step's whole class goes without a look at its photos.
    needed = {photo for step in history.steps.values() for photo in step.needs_features_of(origins)}
    positions = [position for position, photo in enumerate(photos) if photo in needed]
    features_of: dict[Photo, Tensor] = {}
    if positions:
        features = _embed(learner, replace(catalog, rows=catalog.rows[positions]), runtime)
        features_of = {photos[at]: row for at, row in zip(positions, features, strict=True)}

    def embed(some: Sequence[Photo]) -> Tensor:
        return torch.stack([features_of[photo] for photo in some])

    return corrections.undo_photos(learner, history, origins, embed)


def _embed(learner: Learner, catalog: Catalog, runtime: Runtime) -> Tensor:
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    return extract_all(extractor_for(learner, runtime), images, "Reading the photos")


def _say_what_changed(parent: Artifact, learner: Learner) -> None:
    images_now = {step.record.id: step.record.images for step in learner.steps}
    for step in parent.model.steps:
        record = step.record
        if record.id not in images_now:
            log.info("Step %d is gone, with its %s photos.", record.number, record.images)
        elif images_now[record.id] != record.images:
            left = images_now[record.id]
            log.info("Step %d keeps %s of its %s photos.", record.number, left, record.images)
    classes = set(learner.classes)
    if gone := [name for name in parent.classes if name not in classes]:
        log.info("Nothing is left of %s, so the model no longer knows them.", listing(gone))
