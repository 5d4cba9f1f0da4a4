"""`cilkit keep-exemplars`."""

from pathlib import Path

import torch
from torch import Tensor

from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.model.backbone_rules import check_input
from cilkit.model.history import files as history_files
from cilkit.networks.tensors import load_tensors
from cilkit.papers import resolve
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.methods.kept_files import EXEMPLARS, STATISTICS
from cilkit.papers.methods.summarising import choose_exemplars
from cilkit.papers.stages import memory_guard
from cilkit.papers.stages.imported import is_imported, load_classifier, open_classifier
from cilkit.papers.stages.work import Work
from cilkit.papers.store import (
    load_kept_files,
    save_learner,
)
from cilkit.papers.training.exemplars import check_memory
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.papers.training.passes import extract
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import as_values
from cilkit.storage.artifact import Artifact
from cilkit.storage.inheritance import run_after_adjusting


def keep_exemplars(model: Path, data: DataChoice, job: RunOptions) -> Path:
    """Give a trained classifier a new memory, chosen from its classes' images, without training."""
    work = Work("keep-exemplars", job)
    parent = open_classifier(model)
    memory = resolve.for_memory(job.overrides)
    check_memory(memory, len(parent.classes))
    catalog, _ = data.training(parent, among=parent.classes)
    if missing := set(parent.classes).difference(catalog.present()):
        raise InputError(
            f"{data.data} has no images of {listing(sorted(missing))}. "
            "Give data with all of the model's classes."
        )
    check_input(parent, catalog.vector_width)
    catalog = data.check(catalog)
    if finished := work.begin([parent], data.request(parent, catalog, parent.classes)):
        return finished

    learner = load_classifier(parent, work.runtime)
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    memory_guard.check_exemplars(memory, len(images), learner.backbone)
    statistics = _statistics_to_build_on(parent, images)
    is_unmeasured = _unmeasured_classes(statistics, len(learner.classes))

    features: list[Tensor] = []
    extractor = extractor_for(learner, work.runtime)
    for batch in extract(extractor, images, "Choosing exemplars", [statistics, features]):
        features.append(batch.features.cpu())
        labels = batch.labels.cpu()
        wanted = is_unmeasured[labels]
        if wanted.any():
            statistics.add(features[-1][wanted], labels[wanted])

    kept_files = load_kept_files(parent)
    kept_files.pop(EXEMPLARS.name, None)
    kept_files |= choose_exemplars(learner, images, features, memory, work.runtime)
    if is_unmeasured.any():
        kept_files[STATISTICS.name] = statistics.tensors()
    own_run = work.record(as_values(memory), {"images": len(images)})
    run = run_after_adjusting(parent.manifest.run, own_run)
    record = data.record(parent, catalog)
    return save_learner(
        work, learner, record, run, kept_files, parent, history_files.files_in(parent)
    )


def _statistics_to_build_on(parent: Artifact, images: ImageSet) -> ClassStatistics:
    """The stored statistics, or empty ones if the images tell more of every class than those.

    The stored ones may be all that is left of far more images than are given now.
    """
    if is_imported(parent):  # its own go with its head, and these images cover every class
        empty = ClassStatistics(parent.model.width)
        empty.grow(len(parent.classes))
        return empty
    if not parent.has(STATISTICS.name):  # they are in the head, and stay there
        return ClassStatistics(0)
    stored = ClassStatistics.of(load_tensors(parent, STATISTICS.name))
    given = images.labels.bincount(minlength=len(stored.counts))
    tell_more = (given >= stored.counts).all() and (given > stored.counts).any()
    if parent.data.sound_scatter and not tell_more:
        return stored
    empty = ClassStatistics(len(stored.scatter))
    empty.grow(len(stored.counts))
    return empty


def _unmeasured_classes(statistics: ClassStatistics, classes: int) -> Tensor:
    """For each class, whether it has a place in the statistics that no image has filled."""
    return statistics.counts == 0 if len(statistics.counts) else torch.zeros(classes).bool()
