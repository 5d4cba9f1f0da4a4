"""`cilkit train-base`."""

from pathlib import Path

from cilkit.jobs.data_choice import DataChoice
from cilkit.papers import resolve
from cilkit.papers.heads.linear import Linear
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.first_step import FIRST_STEP, FirstStepMethod
from cilkit.papers.methods.lesson import Lesson
from cilkit.papers.stages.backbone_choice import new_backbone
from cilkit.papers.stages.teaching import teach
from cilkit.papers.stages.work import Work
from cilkit.papers.store import save_learner
from cilkit.papers.training.exemplars import check_memory
from cilkit.papers.training.images import images_of
from cilkit.settings.run_options import RunOptions


def train_base(data: DataChoice, job: RunOptions) -> Path:
    """Train a classifier on its first classes, and return its folder."""
    work = Work("train-base", job)
    catalog, classes = data.training()
    settings = resolve.for_base(job.preset, data.data, job.overrides, bool(catalog.vector_width))
    check_memory(settings.memory, len(classes))
    catalog = data.check(catalog)
    if finished := work.begin([], data.request(None, catalog, classes)):
        return finished

    backbone = new_backbone(settings.network, catalog, job.overrides)
    lesson = Lesson(
        step=Step(classes, FIRST_STEP, record=data.step_record([], None, catalog)),
        images=images_of(catalog, classes, backbone.preprocessing),
        recipe=settings.recipe,
        runtime=work.runtime,
        memory=settings.memory,
    )
    untrained = Learner(backbone, Linear(backbone.width))
    taught = teach(FirstStepMethod(settings.first_step), untrained, lesson, settings.calibration)

    run = work.record(settings.values(), taught.metrics)
    return save_learner(work, taught.learner, data.record(None, catalog), run, taught.kept_files)
