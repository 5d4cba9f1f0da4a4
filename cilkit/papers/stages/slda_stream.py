"""`cilkit slda-stream`."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from cilkit.data.catalog import Catalog
from cilkit.data.samples import Sample
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.model.backbone_rules import check_input
from cilkit.papers.learner import Learner, Step
from cilkit.papers.resolve import StreamSettings
from cilkit.papers.stages import memory_guard, stream_start
from cilkit.papers.stages.backbone_choice import new_backbone
from cilkit.papers.stages.stream_curve import StreamCurve, curve_images
from cilkit.papers.stages.work import Work
from cilkit.papers.store import (
    Review,
    check_precision_is_kept,
    load_learner,
    save_learner,
    warn_of_dropping_history,
)
from cilkit.papers.training.extractors import SharedFeatures
from cilkit.papers.training.images import ImageSet, images_of
from cilkit.papers.training.orderings import check_ordering, stream_order
from cilkit.papers.training.streaming import stream
from cilkit.settings.backbones import family_of
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.holdings import Holdings
from cilkit.storage.steps import StepRecord

log = logging.getLogger(__name__)


def slda_stream(
    data: DataChoice,
    job: RunOptions,
    model: Path | None = None,
    head: str | None = None,
    eval_data: str | None = None,
    split: str | None = None,
    shared: SharedFeatures | None = None,
    review: Review | None = None,
) -> Path:
    """Learn the data in one pass, on top of `model` if given, and return the result's folder.

    `eval_data` and `split` name the images for `eval_every`, if not the data's own.
    """
    work = Work("slda-stream", job)
    parent = Artifact.open(model, *MODEL_KINDS) if model else None
    settings = stream_start.settings_on(parent, head, job)
    if eval_data and not settings.stream.eval_every:
        raise InputError("--eval-data is for scores in mid-stream. Add --eval-every N, or drop it.")
    catalog, chosen = data.training(parent)
    base = _base_classes(settings, catalog, chosen, data.order(parent), parent)
    _check(settings, catalog, parent, bool(base))
    all_classes = {*(parent.classes if parent else ()), *chosen}
    if parent and not review:
        warn_of_dropping_history(parent, "Only learn keeps a history")
    if width := parent.model.width if parent else catalog.vector_width:
        memory_guard.check_stream(
            settings, len(all_classes), width, len(catalog.rows), work.runtime
        )
    catalog = data.check(catalog, cache=work.runtime.feature_cache)
    request = [head, eval_data, split], data.request(parent, catalog, chosen)
    if finished := work.begin([parent] if parent else [], request):
        return finished

    if parent is None:
        learner = _new_learner(settings, catalog, work)
    elif parent.kind == "stream":
        learner = load_learner(parent, work.runtime)
        check_precision_is_kept(parent, learner)
    else:
        learner = stream_start.on_classifier(parent, settings, chosen, bool(base), work)
    builds_on_statistics = bool(learner.classes)
    if parent and builds_on_statistics:
        _warn_of_repeats(catalog, parent)
    _add_step(learner, chosen, data.step_record(learner.steps, parent, catalog))
    learner.to(work.runtime.device)

    tests = None
    if settings.stream.eval_every:
        tests = curve_images(data, parent, learner, eval_data, split)
    work.runtime.reseed()  # the order must not depend on how the backbone was made
    images = _in_stream_order(catalog, learner, settings.stream.ordering)
    in_base = torch.tensor([name in base for name in learner.classes])[images.labels]
    curve = StreamCurve(learner, tests, work.runtime, shared)
    for learnt in stream(
        learner,
        images,
        in_base,
        work.runtime,
        probe_share=settings.calibration.calibration,
        pause_every=settings.stream.eval_every,
        notes=curve.points,
        shared=shared,
    ):
        curve.add_point(images.labels[learnt])

    history = review(learner, catalog, work.runtime) if review else None
    metrics = {"images": len(images), **({"curve": curve.points} if curve.points else {})}
    run = work.record(settings.values(), metrics, curve.seconds_to_correct())
    record = data.record(parent, catalog)
    if not builds_on_statistics:
        record = replace(record, counted=record.counted[-1:])
    return save_learner(work, learner, record, run, history=history)


def _warn_of_repeats(catalog: Catalog, parent: Artifact) -> None:
    known = Holdings.of(parent).photos
    ids = [Sample(catalog.digest(row)).id for row in catalog.rows.tolist()] if len(known) else []
    if catalog.fingerprint() in parent.data.fingerprints or np.isin(ids, known).any():
        log.warning(
            "%s has learnt some or all of these images, so they will count twice. cilkit learn "
            "would skip them.",
            parent.path,
        )


def _base_classes(
    settings: StreamSettings,
    catalog: Catalog,
    chosen: list[str],
    class_order: str,
    parent: Artifact | None,
) -> list[str]:
    positions = settings.stream.base_classes
    if positions is None:
        return []
    if parent and parent.kind == "stream":
        raise InputError("--base-classes starts a stream, and --model continues one. Drop either.")
    base = catalog.choose(class_order, positions, ())
    if outside := sorted(set(base).difference(chosen)):
        raise InputError(f"--base-classes names {listing(outside)}, outside --classes. Add them.")
    return base


def _check(
    settings: StreamSettings, catalog: Catalog, parent: Artifact | None, has_base: bool
) -> None:
    continues = parent is not None and (parent.kind == "stream" or settings.stream.inherit)
    stream_start.check_base(settings, has_base or continues)
    if catalog.vector_width and settings.new_head(0).backbone_lr:
        raise InputError("Ready vectors have no layers to train. Drop --layers all.")
    if parent:
        check_input(parent, catalog.vector_width)
    check_ordering(settings.stream.ordering, catalog)


def _new_learner(settings: StreamSettings, catalog: Catalog, work: Work) -> Learner:
    backbone = new_backbone(settings.network, catalog, work.job.overrides)
    classes = len(catalog.present())
    memory_guard.check_stream(settings, classes, backbone.width, len(catalog.rows), work.runtime)
    name = settings.network.backbone
    if backbone.preprocessing and not family_of(name).pretrained:
        log.warning("%s is untrained. Use a pretrained backbone or --model.", name)
    return Learner(backbone, settings.new_head(backbone.width))


def _add_step(learner: Learner, chosen: list[str], record: StepRecord) -> None:
    known = set(learner.classes)
    if repeated := [name for name in chosen if name in known]:
        log.info("Adding images to classes that the model knows: %s.", listing(repeated))
    new = [name for name in chosen if name not in known]
    learner.steps.append(Step(new, learner.head.name, record=record))


def _in_stream_order(catalog: Catalog, learner: Learner, ordering: str) -> ImageSet:
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    clips = None if catalog.clips is None else torch.from_numpy(catalog.clips[catalog.rows])
    return images[stream_order(ordering, images.labels, clips)]
