"""`cilkit increment`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.model.backbone_rules import check_input
from cilkit.networks.runtime.device import Runtime
from cilkit.papers import resolve
from cilkit.papers.gan.stored import is_starved, load_replay
from cilkit.papers.heads.statistics import ClassStatistics
from cilkit.papers.learner import Learner, Step
from cilkit.papers.methods.anchor.head import Gaussians
from cilkit.papers.methods.base import Method
from cilkit.papers.methods.choice import default_method, maker_of
from cilkit.papers.methods.kept_files import STATISTICS, load_exemplars, remembered
from cilkit.papers.methods.lesson import Lesson, Request
from cilkit.papers.stages.imported import is_imported, load_classifier, open_classifier
from cilkit.papers.stages.teaching import teach
from cilkit.papers.stages.work import Work
from cilkit.papers.store import (
    Review,
    save_learner,
    warn_of_dropping_history,
)
from cilkit.papers.training.exemplars import check_memory
from cilkit.papers.training.images import images_of
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Recipe, keys
from cilkit.storage.artifact import Artifact
from cilkit.storage.inheritance import lasting_settings

log = logging.getLogger(__name__)


def increment(
    model: Path,
    data: DataChoice,
    job: RunOptions,
    method: str | None = None,
    replay: Sequence[Path] = (),
    review: Review | None = None,
) -> Path:
    """Add the data's classes to a trained classifier, and return the new model's folder."""
    work = Work("increment", job)
    parent = _open_classifier(model)
    replays = [Artifact.open(path, "replay") for path in replay]
    exemplars = load_exemplars(parent)
    with_exemplars = remembered(parent, exemplars)
    name = method or default_method(parent, with_exemplars, bool(replay), job.preset, job.overrides)
    settings = _settings(parent, data, job, name)
    if replays and not settings.method.needs.replay_will_do:
        log.warning("--method %s does not use --replay.", name)
        replays = []

    if method is None and is_imported(parent):
        log.warning(
            "increment trains the imported network, which can cost its old classes much of their "
            "accuracy. cilkit learn adds classes and leaves the old ones' outputs as they are."
        )

    read_again = settings.method.classes_to_read_again(parent)
    catalog, chosen = data.training(parent, tuple(read_again))
    settings.method.check(
        Request(
            name, parent, with_exemplars, replays, settings.memory, data.data, catalog.present()
        )
    )
    step = _step(parent, chosen, name)
    classes = parent.classes + step.classes
    check_memory(settings.memory, len(classes))
    check_input(parent, catalog.vector_width)
    if not review:
        warn_of_dropping_history(parent, "Only learn keeps a history")
    catalog = data.check(catalog)
    if finished := work.begin([parent, *replays], method, data.request(parent, catalog, chosen)):
        return finished

    previous = _starting_point(settings.method, parent, work.runtime)
    lesson = Lesson(
        step=replace(step, record=data.step_record(parent.model.steps, parent, catalog)),
        images=images_of(catalog, classes, previous.backbone.preprocessing),
        recipe=settings.recipe,
        runtime=work.runtime,
        exemplars=None if read_again else exemplars,  # they would be among the images twice
        replay=load_replay(replays, "replay", previous),
        replay_validation=load_replay(replays, "validation", previous),
        replay_is_starved=is_starved(replays),
        statistics=_statistics(parent) if replays else None,
        memory=settings.memory,
        recipe_is_users=any(key in job.overrides for key in keys(Recipe)),
    )
    taught = teach(settings.method, previous, lesson, settings.calibration)
    history = review(taught.learner, catalog, work.runtime) if review else None

    metrics = dict(taught.metrics)
    if any(replay.manifest.guided for replay in replays):
        metrics["guided_replay"] = True
    run = work.record(settings.values(), metrics)
    record = data.record(parent, catalog)
    return save_learner(work, taught.learner, record, run, taught.kept_files, history=history)


def _open_classifier(model: Path) -> Artifact:
    stored = Artifact.read(model)
    if stored.kind == "stream" and not is_imported(stored):
        raise InputError(
            f"{model} is a streaming model, and increment needs a trained classifier. "
            "Add its classes with learn --model or slda-stream --model."
        )
    return open_classifier(model)


def _settings(
    parent: Artifact, data: DataChoice, job: RunOptions, method: str
) -> resolve.IncrementSettings:
    model = parent.model
    overrides = {**lasting_settings(parent.manifest), **job.overrides}
    settings = resolve.for_increment(job.preset, data.data, model.backbone_name, method, overrides)
    if model.mirror and "flip" in job.overrides and not settings.recipe.flip:
        log.warning(
            "%s scores each image together with its mirror image, so even with flip: false it "
            "cannot tell the two apart. For that, give flip: false to train-base.",
            parent.path,
        )
    # Before format 3, keep-exemplars dropped the setting. A mirrored model had it on.
    flip_is_unknown = "flip" not in {**parent.manifest.run.settings, **job.overrides}
    if flip_is_unknown and settings.recipe.flip and model.preprocessing and not model.mirror:
        log.warning(
            "%s does not record whether its images may be mirrored, and this step will mirror "
            "them. For arrows or text, put flip: false in --config.",
            parent.path,
        )
    return settings


def _step(parent: Artifact, chosen: list[str], method: str) -> Step:
    known = set(parent.classes)
    if repeated := [name for name in chosen if name in known]:
        log.info("Adding images to classes that the model knows: %s.", listing(repeated))
    return Step([name for name in chosen if name not in known], method)


def _statistics(parent: Artifact) -> ClassStatistics | None:
    """An imported model has none, and those of `anchor` are not of one network."""
    is_plain = parent.model.head_name != Gaussians.name and parent.has(STATISTICS.name)
    return Method.stored_statistics(parent) if is_plain and parent.data.sound_scatter else None


def _starting_point(method: Method, parent: Artifact, runtime: Runtime) -> Learner:
    learner = load_classifier(parent, runtime)
    maker = maker_of(parent)
    if maker is not type(method):
        learner = maker.hand_over(learner)
    return method.prepare(learner, parent).to(runtime.device)
