"""`cilkit keep-exemplars`."""

from pathlib import Path

from cilkit.artifact import Artifact
from cilkit.config import as_values
from cilkit.errors import InputError, listing
from cilkit.stages import room, settings
from cilkit.stages.classifier import check_memory, consolidate
from cilkit.stages.job import Job, Work
from cilkit.stages.selection import Selection
from cilkit.stages.store import check_input, load_learner, save_learner


def keep_exemplars(model: Path, selection: Selection, job: Job) -> Path:
    """Give a trained classifier a new memory, chosen from its classes' images, without training."""
    work = Work("keep-exemplars", job)
    parent, memory = Artifact.open(model, "classifier"), settings.for_memory(job.overrides)
    check_memory(memory, len(parent.classes))
    catalog, _ = selection.training(parent)
    catalog = catalog.only(parent.classes)
    if missing := set(parent.classes).difference(catalog.present()):
        raise InputError(
            f"{selection.data} has no images of {listing(sorted(missing))}. "
            "Give data with all of the model's classes."
        )
    check_input(parent, catalog.vector_width)
    catalog = selection.check(catalog)
    if finished := work.begin([parent], selection.request(parent, catalog, parent.classes)):
        return finished

    learner = load_learner(parent, work.runtime)
    images = catalog.images(learner.classes, learner.backbone.preprocessing)
    room.check_exemplars(memory, len(images), learner.backbone)
    extras = consolidate(learner, None, images, memory, work.runtime)
    extras |= {name: parent.tensors(name) for name in ("validation", "anchor") if parent.has(name)}
    record = work.record(as_values(memory), {"images": len(images)})
    return save_learner(work, learner, selection.record(parent, catalog) | record, extras)
