"""`cilkit train-base`."""

from pathlib import Path

from cilkit.confidence import set_aside
from cilkit.config import as_values
from cilkit.heads import Linear
from cilkit.learner import Learner, Step
from cilkit.methods import METHODS, Lesson
from cilkit.stages import room, settings
from cilkit.stages.classifier import calibrate, check_memory, consolidate_in_full, new_backbone
from cilkit.stages.job import Job, Work
from cilkit.stages.selection import Selection
from cilkit.stages.store import save_learner


def train_base(selection: Selection, job: Job) -> Path:
    work = Work("train-base", job)
    catalog, classes = selection.training()
    network, first, recipe, memory = settings.for_base(
        job.preset, selection.data, job.overrides, bool(catalog.vector_width)
    )
    calibration = settings.for_calibration(job.preset, job.overrides)
    check_memory(memory, len(classes))
    work.destination.warn_of_losing(classes)
    catalog = selection.check(catalog)
    if finished := work.begin([], selection.request(None, catalog, classes)):
        return finished
    backbone = new_backbone(network, catalog, "backbone" in job.overrides)
    images = catalog.images(classes, backbone.preprocessing)
    room.check_exemplars(memory, len(images), backbone)
    room.check_anchor(len(classes), backbone, len(images), work.runtime)
    training, probes = set_aside(images, calibration.calibration)

    # With nothing to forget, fine-tuning is plain training, and iCaRL is its first step.
    method = METHODS["icarl" if first.loss == "sigmoid" else "finetune"]()
    lesson = Lesson(Step(classes, "base"), training, recipe, work.runtime)
    outcome = method.learn(Learner(backbone, Linear(backbone.width)), lesson)
    calibrate(outcome.learner, probes, work.runtime)
    extras = consolidate_in_full(outcome.learner, training, probes, memory, work.runtime)

    metrics = {"images": len(images), "losses": outcome.losses}
    record = work.record(as_values(network, first, recipe, memory, calibration), metrics)
    return save_learner(work, outcome.learner, selection.record(None, catalog) | record, extras)
